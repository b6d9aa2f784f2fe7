from collections import Counter

import numpy as np
import pytest

from torchrl_modbot import TEST_SET, BodyRanges, sample_bodies
from torchrl_modbot.body import held_out_bodies
from torchrl_modbot.body.named import IN_RANGE, OUT_OF_RANGE

POOL = sample_bodies(1500, seed=3)


def in_sampler_ranges(body):
    angles = np.array([leg.port_angle_deg for leg in body.legs])
    gaps = np.diff(angles, append=angles[0] + 360)
    legs = np.array([(x.port_radius, x.thigh, x.shin, x.link_mass_scale) for x in body.legs])
    return bool(
        4 <= len(angles) <= 6
        and (abs(angles - 30 - 60 * np.array(body.slots)) <= 20).all()
        and ((gaps >= 45) & (gaps <= 140)).all()
        and (legs >= [0.08, 0.063, 0.072, 0.8]).all()
        and (legs <= [0.12, 0.154, 0.176, 1.3]).all()
        and (legs.max(0) / legs.min(0) <= [1, 1.1 / 0.9, 1.1 / 0.9, 2]).all()
        and 0.3 <= body.plate_mass <= 1.0
    )


def test_sampled_bodies_fill_the_documented_ranges():
    assert all(map(in_sampler_ranges, POOL))
    counts = Counter(len(body.legs) for body in POOL)
    assert counts == pytest.approx({4: 500, 5: 500, 6: 500}, abs=60)
    thighs = [leg.thigh for body in POOL for leg in body.legs]
    assert (min(thighs), max(thighs)) == pytest.approx((0.063, 0.154), abs=0.002)


def test_pools_nest_and_seeds_differ():
    assert sample_bodies(10, seed=3) == POOL[:10]
    assert not set(sample_bodies(100, seed=4)) & set(POOL)


def test_no_evaluation_body_is_in_a_training_pool():
    trained = {body for seed in range(4) for body in sample_bodies(1024, seed)}
    assert not trained & {*held_out_bodies(1000), *TEST_SET.values()}


def test_the_named_bodies_lie_where_their_groups_say():
    assert [name for name, body in TEST_SET.items() if in_sampler_ranges(body)] == list(IN_RANGE)
    assert set(TEST_SET) == {*IN_RANGE, *OUT_OF_RANGE}


def test_ranges_are_configurable():
    ranges = BodyRanges(leg_counts=(3,), thigh=(0.2, 0.2), length_jitter=0)
    for body in sample_bodies(20, ranges=ranges):
        assert [leg.thigh for leg in body.legs] == [0.2] * 3


@pytest.mark.parametrize(
    "options",
    [
        {"leg_counts": (7,)},
        {"thigh": (0.2, 0.1)},
        {"shin": (80, 160)},
        {"port_gap_deg": (130, 140)},
    ],
)
def test_impossible_ranges_are_refused_by_name(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sample_bodies(5, ranges=BodyRanges(**options))
