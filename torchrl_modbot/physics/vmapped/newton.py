"""MuJoCo's constraint problem for pyramidal cones, solved by Newton's method on a torch batch.

The acceleration `a` minimises `(a - a0)' M (a - a0) / 2 + sum(s(J a - aref))`. Each row's force
is `-s'(r) = clamp(-D r, low, high)`: unbounded for an equality, within the friction loss for
joint friction, and non-negative for a limit or an edge of a contact's pyramid.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

_LINE_SEARCH_STEPS = 50
_LINE_SEARCH_TOLERANCE = 1e-6  # of the slope at the start


class Problem(NamedTuple):
    mass: Tensor  # M, (N, nv, nv)
    qacc_smooth: Tensor  # a0, (N, nv)
    jacobian: Tensor  # J, (N, nefc, nv)
    aref: Tensor  # (N, nefc)
    stiffness: Tensor  # D, (N, nefc)
    low: Tensor  # (N, nefc)
    high: Tensor  # (N, nefc)

    def residual(self, qacc: Tensor) -> Tensor:
        return _times(self.jacobian, qacc) - self.aref

    def force(self, residual: Tensor) -> Tensor:
        return (-self.stiffness * residual).clamp(self.low, self.high)

    def curvature(self, force: Tensor) -> Tensor:
        return self.stiffness * ((self.low < force) & (force < self.high))

    def cost(self, qacc: Tensor) -> Tensor:
        residual, change = self.residual(qacc), qacc - self.qacc_smooth
        force = self.force(residual)
        constraints = -_dot(force, residual + force / (2 * self.stiffness))
        return _dot(change, _times(self.mass, change)) / 2 + constraints


@torch.library.custom_op("torchrl_modbot::newton", mutates_args=())
def solve(
    problem: list[Tensor], warmstart: Tensor, iterations: int, tolerance: float
) -> tuple[Tensor, Tensor]:
    """Return `qacc` and `qfrc_constraint`, (N, nv), for the fields of a `Problem`.

    As an operator, this sees the whole batch under `vmap` and is opaque to `torch.compile`.
    So it can drop each env as it converges, which most do in one or two iterations.
    """
    whole = part = Problem(*(x.contiguous() for x in problem))
    is_warmer = whole.cost(warmstart) < whole.cost(whole.qacc_smooth)
    result = qacc = warmstart.where(is_warmer, whole.qacc_smooth).contiguous()
    envs = torch.arange(len(qacc), device=qacc.device)
    for _ in range(iterations):
        residual = part.residual(qacc)
        force = part.force(residual)
        inertial = _times(part.mass, qacc - part.qacc_smooth)
        gradient = inertial - _times(part.jacobian.mT, force)
        threshold = tolerance * part.mass.diagonal(dim1=1, dim2=2).sum(dim=1)
        keep = (gradient.norm(dim=1) > threshold).nonzero()[:, 0]  # drops a NaN too
        if not len(keep):
            break
        part = Problem(*(x[keep] for x in part))
        envs, qacc, residual, force, gradient = (
            x[keep] for x in (envs, qacc, residual, force, gradient)
        )
        hessian = part.mass + (part.jacobian.mT * part.curvature(force)[:, None]) @ part.jacobian
        direction = -torch.cholesky_solve(gradient[..., None], cholesky(hessian))[..., 0]
        qacc = qacc + direction * _step_size(part, residual, gradient, direction)
        result[envs] = qacc
    return result, _times(whole.jacobian.mT, whole.force(whole.residual(result)))


@solve.register_fake
def _shapes(problem: list[Tensor], warmstart: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return warmstart.new_empty(warmstart.shape), warmstart.new_empty(warmstart.shape)


@solve.register_vmap
def _batched(info: Any, dims: Any, problem: list[Tensor], warmstart: Tensor, *settings: Any) -> Any:
    *problem, warmstart = (
        x.expand(info.batch_size, *x.shape) if dim is None else x.movedim(dim, 0)
        for x, dim in zip([*problem, warmstart], [*dims[0], dims[1]], strict=True)
    )
    return solve(problem, warmstart, *settings), (0, 0)


def cholesky(matrix: Tensor) -> Tensor:
    """NaN for a matrix that is not positive definite, where torch would fail the whole batch."""
    factor, failed = torch.linalg.cholesky_ex(matrix)
    return factor.where(failed[..., None, None] == 0, torch.nan)


def _step_size(problem: Problem, residual: Tensor, gradient: Tensor, direction: Tensor) -> Tensor:
    """The root (N, 1) of the cost's slope along `direction`, which is piecewise linear."""
    rate = _times(problem.jacobian, direction)
    inertia = _dot(direction, _times(problem.mass, direction))
    first_slope, first_force = _dot(gradient, direction), problem.force(residual)
    size = torch.ones_like(inertia)
    below, above = torch.zeros_like(size), torch.full_like(size, torch.inf)
    for _ in range(_LINE_SEARCH_STEPS):
        force = problem.force(residual + size * rate)
        slope = first_slope + size * inertia - _dot(force - first_force, rate)
        searching = slope.abs() > _LINE_SEARCH_TOLERANCE * first_slope.abs()
        if not searching.any():
            break
        below, above = size.where(slope < 0, below), size.where(slope > 0, above)
        guess = size - slope / (inertia + _dot(problem.curvature(force), rate * rate))
        guess = guess.where((below < guess) & (guess < above), (below + above) / 2)
        size = guess.where(searching, size)
    return size


def _times(matrix: Tensor, vector: Tensor) -> Tensor:
    return (matrix @ vector[..., None])[..., 0]


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(dim=1, keepdim=True)
