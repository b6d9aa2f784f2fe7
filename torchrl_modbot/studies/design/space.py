"""The bodies with one leg count that a `DesignConfig` allows, as points of a unit cube."""

import math
from collections.abc import Iterable

from ...body import BodySpec, LegSpec
from .config import DesignConfig

_PORT_FREEDOM = 1 / 3  # of the even spacing, to either side; so neighbours never swap
_LENGTH_FREEDOM = 0.15  # of a length's range, by which one leg may differ from the body's


class Space:
    """Lengths are whole millimetres, plates whole grams and angles whole degrees, to be built.

    Good bodies have legs of about one size, so a leg's lengths are offsets from common ones.
    """

    def __init__(self, config: DesignConfig, legs: int) -> None:
        self._config, self.legs = config, legs
        # Legs with lengths of their own, and those of them with an angle of their own.
        self._shaped, self._turned = {
            "radial": (0, 0),
            "mirror": (math.ceil(legs / 2), legs // 2),
            "none": (legs, legs),
        }[config.symmetry]
        self.dimensions = 5 + 2 * self._shaped + self._turned

    def body(self, point: Iterable[float]) -> BodySpec:
        config, count = self._config, self.legs
        links, plate, radius, thigh, shin, *rest = map(float, point)
        offsets = iter(2 * share - 1 for share in rest)
        scale = _between(links, config.link_mass_scale[0], config.heaviest_links(count))
        plate = _between(plate, config.plate_mass[0], config.heaviest_plate(count, scale))
        radius = _between(radius, *config.port_radius)

        def lengths(thigh_offset: float, shin_offset: float) -> tuple[float, float]:
            return (
                _between(thigh + _LENGTH_FREEDOM * thigh_offset, *config.thigh),
                _between(shin + _LENGTH_FREEDOM * shin_offset, *config.shin),
            )

        spacing = 360 / count
        shapes = [lengths(next(offsets), next(offsets)) for _ in range(self._shaped)]
        turns = [round(spacing * _PORT_FREEDOM * offset) for offset in offsets]
        if config.symmetry == "radial":
            shapes, turns = [lengths(0, 0)] * count, [0] * count
        elif config.symmetry == "mirror":  # an odd leg out points backwards
            shapes += reversed(shapes[: count // 2])
            turns += [0] * (count % 2) + [-turn for turn in reversed(turns)]
        legs = [
            LegSpec((index + 0.5) * spacing + turn, radius, *shape, scale)
            for index, (turn, shape) in enumerate(zip(turns, shapes, strict=True))
        ]
        return BodySpec(legs, round(plate + config.payload, 9))


def _between(share: float, low: float, high: float) -> float:
    return max(min(round(low + share * (high - low), 3), high), low)
