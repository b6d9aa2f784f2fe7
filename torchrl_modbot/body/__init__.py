"""What a robot is: its description, the sampler, the named bodies and the MJCF."""

from .named import TEST_SET, find_body
from .sampler import BodyRanges, held_out_bodies, out_of_range_bodies, sample_bodies
from .spec import BodySpec, LegSpec

__all__ = [
    "TEST_SET",
    "BodyRanges",
    "BodySpec",
    "LegSpec",
    "find_body",
    "held_out_bodies",
    "out_of_range_bodies",
    "sample_bodies",
]
