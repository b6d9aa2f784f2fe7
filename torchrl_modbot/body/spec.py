"""A validated description of one robot, and its TOML file."""

from __future__ import annotations

import dataclasses
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import tomli_w

from .. import checks
from .hardware import HIP_MASS, MIN_LEGS, NUM_SLOTS, SHIN_MASS, SLOT_ANGLES_DEG, THIGH_MASS
from .mjcf import write_mjcf

LIMITS = {
    "port_radius": (0.02, 0.5),  # m
    "thigh": (0.02, 0.5),  # m
    "shin": (0.02, 0.5),  # m
    "link_mass_scale": (0.1, 10.0),
    "plate_mass": (0.05, 20.0),  # kg
}
MIN_PORT_GAP_DEG = 1.0
MAX_FILE_BYTES = 1 << 20


@dataclass(frozen=True)
class LegSpec:
    """One leg. Lengths are in metres; the port angle, from +x, is stored modulo 360."""

    port_angle_deg: float
    port_radius: float = 0.10
    thigh: float = 0.10
    shin: float = 0.12
    link_mass_scale: float = 1.0

    def __post_init__(self) -> None:
        angle = checks.number("port_angle_deg", self.port_angle_deg)
        if not 0 <= angle < 360:
            angle = round(angle % 360, 10)  # so that 390.1 is exactly 30.1
        object.__setattr__(self, "port_angle_deg", angle % 360)
        for name in ("port_radius", "thigh", "shin"):
            object.__setattr__(self, name, _length(name, getattr(self, name)))
        scale = checks.number("link_mass_scale", self.link_mass_scale, *LIMITS["link_mass_scale"])
        object.__setattr__(self, "link_mass_scale", scale)


@dataclass(frozen=True)
class BodySpec:
    """A round plate with 3 to 6 legs, which are stored by rising port angle.

    `plate_mass` is in kg. `name` labels reports and takes no part in comparisons.
    """

    legs: Sequence[LegSpec]
    plate_mass: float = 0.6
    name: str = dataclasses.field(default="", compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "legs", _sorted_legs(self.legs))
        mass = checks.number("plate_mass", self.plate_mass, *LIMITS["plate_mass"])
        object.__setattr__(self, "plate_mass", mass)
        if not isinstance(self.name, str) or any(char < " " for char in self.name):
            raise ValueError(f"name must be one line of text, got {self.name!r}")

    @cached_property
    def slots(self) -> tuple[int, ...]:
        """Each leg's slot: the rising choice nearest the nominal angles, the lowest on a tie."""

        def mismatch(slots: tuple[int, ...]) -> float:
            pairs = zip(self.legs, slots, strict=True)
            total = sum((leg.port_angle_deg - SLOT_ANGLES_DEG[slot]) ** 2 for leg, slot in pairs)
            return round(total, 8)  # rounding error must not break a tie

        return min(combinations(range(NUM_SLOTS), len(self.legs)), key=mismatch)

    @property
    def mass(self) -> float:
        """Of the whole robot, kg."""
        leg_mass = HIP_MASS + THIGH_MASS + SHIN_MASS
        return self.plate_mass + leg_mass * sum(leg.link_mass_scale for leg in self.legs)

    def to_mjcf(self) -> str:
        """A standalone MuJoCo model with only the legs that exist, named by their slots."""
        return write_mjcf(self)

    def to_dict(self) -> dict[str, Any]:
        """The contents of this body's file."""
        name = {"name": self.name} if self.name else {}
        legs = [dict(vars(leg)) for leg in self.legs]
        return {**name, "plate_mass": self.plate_mass, "legs": legs}

    @classmethod
    def from_dict(cls, table: Mapping[str, Any]) -> BodySpec:
        """The inverse of `to_dict`; omitted values take their defaults."""
        _check_keys(table, cls)
        tables = table.get("legs", [])
        if not isinstance(tables, list) or not all(isinstance(leg, Mapping) for leg in tables):
            raise ValueError("legs must be a list of tables: start each leg with [[legs]]")
        legs = []
        for position, leg in enumerate(tables, start=1):
            try:
                _check_keys(leg, LegSpec)
                if "port_angle_deg" not in leg:
                    raise ValueError("port_angle_deg is missing")
                legs.append(LegSpec(**leg))
            except ValueError as error:
                raise ValueError(f"leg {position}: {error}") from None
        return cls(**{**table, "legs": legs})

    @classmethod
    def load(cls, path: str | Path) -> BodySpec:
        """Read a UTF-8 TOML body file."""
        path = Path(path)
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"{path}: a body file holds at most {MAX_FILE_BYTES:,} bytes")
        try:
            return cls.from_dict(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except UnicodeDecodeError as error:
            raise ValueError(f"{path}: save the file as UTF-8 ({error})") from None
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        except RecursionError:
            raise ValueError(f"{path}: its brackets are nested too deeply") from None

    def save(self, path: str | Path) -> None:
        """Write a TOML body file that `load` reads back exactly."""
        Path(path).write_text(tomli_w.dumps(self.to_dict()), encoding="utf-8")


def _length(name: str, value: Any) -> float:
    low, high = LIMITS[name]
    try:
        return checks.number(name, value, low, high)
    except ValueError as error:
        millimetres = isinstance(value, int | float) and 1000 * low <= value <= 1000 * high
        hint = f", not millimetres: did you mean {value / 1000:g}?" if millimetres else ""
        raise ValueError(f"{error}. Lengths are in metres{hint}") from None


def _sorted_legs(legs: Sequence[LegSpec]) -> tuple[LegSpec, ...]:
    legs = tuple(legs)
    if not all(isinstance(leg, LegSpec) for leg in legs):
        raise TypeError(f"legs must be LegSpec objects, got {legs!r}")
    if not MIN_LEGS <= len(legs) <= NUM_SLOTS:
        raise ValueError(f"legs must hold {MIN_LEGS} to {NUM_SLOTS} legs, got {len(legs)}")
    legs = tuple(sorted(legs, key=lambda leg: leg.port_angle_deg))
    for leg, neighbour in zip(legs, legs[1:] + legs[:1], strict=True):
        if (neighbour.port_angle_deg - leg.port_angle_deg) % 360 < MIN_PORT_GAP_DEG:
            raise ValueError(
                f"two legs share a port: port_angle_deg values must be at least "
                f"{MIN_PORT_GAP_DEG:g} degree apart (modulo 360), "
                f"got {leg.port_angle_deg:g} and {neighbour.port_angle_deg:g}"
            )
    return legs


def _check_keys(table: Mapping[str, Any], spec: type) -> None:
    valid = [field.name for field in dataclasses.fields(spec)]
    for key in table:
        checks.one_of("key", key, valid)
