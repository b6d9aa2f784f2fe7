"""Left-right mirror augmentation, under which the task and the sampler are symmetric.

A network is symmetric if reflecting its input reflects its output. Ours get there by pairing
hidden unit i with unit n - 1 - i. The gradient on a reflected sample is then the reflection of
the gradient on the sample. So averaging the two equals training on every sample's mirror image,
and costs nothing per sample.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...body.hardware import JOINT_NAMES, NUM_JOINTS, NUM_SLOTS
from ...observations import GroupLayout, TermLayout
from ...policies.networks import MLP, LegNetwork, Network

_VECTOR, _ROTATION, _JOINTS, _SAME = (1, -1, 1), (-1, 1, -1), (-1, 1, 1), (1,)
# How each built-in term's numbers change sign; for a per-slot term, one slot's.
_SIGNS = {
    "gravity": _VECTOR,
    "linear_velocity": _VECTOR,
    "gyro": _ROTATION,
    "command": (1, -1, -1),
    "morphology": (1, 1, -1, 1, 1),
    "robot_deviations": (1, 1, *_VECTOR, 1),
    **dict.fromkeys(("joint_pos", "joint_vel", "last_action", "torque"), _JOINTS),
    **dict.fromkeys(("joint_mask", "height", "foot_contact", "foot_height", "plate_mass"), _SAME),
    "gait_clock": _SAME,
}
ACTIONS = GroupLayout((TermLayout("action", "last_action", NUM_JOINTS, per_slot=True),))
VALUE = GroupLayout((TermLayout("value", "height", 1),))


class Reflection(NamedTuple):
    """Entry i of the mirror image is `sign[i]` times entry `source[i]`, counted flat."""

    source: Tensor
    sign: Tensor

    @classmethod
    def of(cls, layout: GroupLayout) -> Reflection:
        """Maps a group to what the reflected robot would observe."""
        sources, signs = [], []
        for term, columns in layout.columns():
            if term.source not in _SIGNS or not _treats_sides_alike(term):
                raise ValueError(f"the observation term {term.name!r} has no known mirror image")
            # Slot i, at 30 + 60 i degrees, reflects onto slot 5 - i.
            parts = columns.view(term.frames, NUM_SLOTS if term.per_slot else 1, -1)
            sources.append(parts.flip(1).flatten())
            signs.append(torch.tensor(_SIGNS[term.source]).expand_as(parts).flatten())
        return cls(torch.cat(sources), torch.cat(signs).float())

    @classmethod
    def in_place(cls, sign: Tensor) -> Reflection:
        return cls(torch.arange(len(sign)), sign)

    @classmethod
    def of_hidden(cls, size: int) -> Reflection:
        return cls(torch.arange(size).flip(0), torch.ones(size))

    def by(self, columns: Reflection) -> Reflection:
        """The reflection of a matrix whose rows reflect as `self`."""
        source = self.source[:, None] * len(columns.source) + columns.source
        return Reflection(source, self.sign[:, None] * columns.sign)

    def to(self, device: torch.device) -> Reflection:
        return Reflection(self.source.to(device), self.sign.to(device))

    def __call__(self, x: Tensor) -> Tensor:
        return x.take(self.source) * self.sign

    def symmetric_part(self, x: Tensor) -> Tensor:
        return (x + self(x)) / 2


class Symmetry:
    """Ties the mirror-image weights of a network from `inputs` to `outputs`."""

    def __init__(self, network: Network, inputs: GroupLayout, outputs: GroupLayout) -> None:
        assert isinstance(network, MLP | LegNetwork)
        layers = [module for module in network.modules() if isinstance(module, nn.Linear)]
        device = layers[0].weight.device
        statistics = first = Reflection.of(inputs)
        last = Reflection.of(outputs)
        if isinstance(network, LegNetwork):  # the legs share weights, so only signs remain
            statistics = Reflection.in_place(first.sign[network.columns[0].cpu()])
            first = Reflection.in_place(torch.cat([statistics.sign, torch.ones(1)]))
            last = Reflection.in_place(last.sign[: len(JOINT_NAMES)])

        self._normaliser, self._statistics = network.normaliser, statistics.to(device)
        self._weights: list[tuple[Tensor, Reflection]] = []
        for layer in layers:
            columns = first if layer is layers[0] else Reflection.of_hidden(layer.in_features)
            rows = last if layer is layers[-1] else Reflection.of_hidden(layer.out_features)
            self._weights += [
                (layer.weight, rows.by(columns).to(device)),
                (layer.bias, rows.to(device)),
            ]
        if self._normaliser.count > 0 and not all(
            torch.allclose(x, reflect(x), atol=1e-4) for x, reflect in self._weights
        ):
            raise ValueError("the policy to start from was trained without it")

    @torch.no_grad()
    def start(self) -> None:
        """Make a new network symmetric, and from now on symmetrise its gradients."""
        for weights, reflection in self._weights:
            if self._normaliser.count == 0:  # averaging two random weights halves their variance
                weights.copy_(reflection.symmetric_part(weights) * 2**0.5)
            weights.register_hook(reflection.symmetric_part)

    @torch.no_grad()
    def restore(self) -> None:
        """Add the reflected inputs to the statistics, and undo the optimiser's rounding."""
        normaliser, reflect = self._normaliser, self._statistics
        mean = reflect.symmetric_part(normaliser.mean)
        variance = normaliser.variance + (normaliser.mean - mean).square()
        normaliser.mean.copy_(mean)
        normaliser.variance.copy_((variance + variance[reflect.source]) / 2)
        for weights, reflection in self._weights:
            weights.copy_(reflection.symmetric_part(weights))


def _treats_sides_alike(term: TermLayout) -> bool:
    one_scale = term.scale is None or isinstance(term.scale, float | int)
    return one_scale and (term.clip is None or term.clip[0] == -term.clip[1])
