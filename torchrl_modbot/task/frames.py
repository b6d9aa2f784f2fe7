"""Rotations of batches of vectors, in elementwise torch: autocast and TF32 would round a matmul.

Components come first and envs last, because torch is several times faster along long axes.
"""

import torch
from torch import Tensor

from .constants import constant

# Each entry of the matrix is the identity's plus two signed products of (w, x, y, z), doubled.
_ENTRIES = (
    *("-yy-zz", "+xy-wz", "+xz+wy"),
    *("+xy+wz", "-xx-zz", "+yz-wx"),
    *("+xz-wy", "+yz+wx", "-xx-yy"),
)
_TERMS = [entry[start : start + 3] for start in (0, 3) for entry in _ENTRIES]
_PRODUCTS = tuple(4 * "wxyz".index(term[1]) + "wxyz".index(term[2]) for term in _TERMS)
_FACTORS = tuple((2.0 if term[0] == "+" else -2.0,) for term in _TERMS)
_IDENTITY = tuple((float(row == column),) for row in range(3) for column in range(3))


def rotation_matrix(quaternion: Tensor) -> Tensor:
    """Unit quaternions (4, N) to matrices (3, 3, N)."""
    dtype, device = quaternion.dtype, quaternion.device
    products = (quaternion.unsqueeze(1) * quaternion).view(16, -1)
    terms = products.index_select(0, constant(_PRODUCTS, torch.long, device))
    first, second = terms.mul_(constant(_FACTORS, dtype, device)).chunk(2)
    return first.add_(second).add_(constant(_IDENTITY, dtype, device)).view(3, 3, -1)


def rotate(matrix: Tensor, vectors: Tensor) -> Tensor:
    """Apply each env's matrix (3, 3, N) to its vectors (3, k, N)."""
    (a, b, c), (x, y, z) = matrix.split(1, dim=1), vectors
    return (a * x).addcmul_(b, y).addcmul_(c, z)


def cross(a: Tensor, b: Tensor) -> Tensor:
    """Along the first axis. `torch.linalg.cross` is not vectorised."""
    return (a * b.roll(-1, 0)).addcmul_(a.roll(-1, 0), b, value=-1).roll(-1, 0)
