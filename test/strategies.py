"""Hypothesis strategies."""

from hypothesis import strategies as st

from torchrl_modbot import BodySpec, LegSpec
from torchrl_modbot.body.spec import LIMITS


@st.composite
def bodies(draw):
    """Any valid body, far beyond the sampler's ranges."""
    value = {name: st.floats(*limits) for name, limits in LIMITS.items()}
    plate_mass, turn = draw(value.pop("plate_mass")), draw(st.floats(-720, 720))
    angles = draw(st.sets(st.integers(0, 179), min_size=3, max_size=6))
    legs = [draw(st.builds(LegSpec, st.just(turn + 2 * angle), **value)) for angle in angles]
    return BodySpec(legs, plate_mass)
