import csv

import numpy as np
import pytest
import torch
from small_policies import small_policy

from torchrl_modbot import TEST_SET, BodySpec, DesignConfig, design_bodies
from torchrl_modbot.evaluation.scores import score
from torchrl_modbot.studies.check.report import check_body
from torchrl_modbot.studies.design import search
from torchrl_modbot.studies.design.course import run_course, task_course
from torchrl_modbot.studies.design.evolution import evolve
from torchrl_modbot.studies.design.space import Space
from torchrl_modbot.studies.design.trials import Trials


@pytest.mark.parametrize("symmetry", ["mirror", "radial", "none"])
@pytest.mark.parametrize("legs", [3, 4, 5, 6])
def test_every_body_keeps_the_limits(symmetry, legs):
    config = DesignConfig(
        legs=(legs,), symmetry=symmetry, max_mass=1.7, payload=0.25, thigh=(0.0904, 0.1106)
    )
    space = Space(config, legs)
    points = np.random.default_rng(0).uniform(-0.5, 1.5, (40, space.dimensions)).clip(0, 1)
    bodies = list(map(space.body, points))
    assert len(set(bodies)) > 30
    for body in bodies:
        assert len(body.legs) == legs
        assert body.mass <= 1.7 + 1e-8
        assert body.plate_mass >= 0.55
        assert all(0.0904 <= leg.thigh <= 0.1106 for leg in body.legs)
        shapes = {(leg.port_angle_deg, leg.thigh, leg.shin) for leg in body.legs}
        if symmetry == "mirror":
            assert shapes == {(360 - angle, *rest) for angle, *rest in shapes}
        if symmetry == "radial":
            assert shapes == {((angle + 360 / legs) % 360, *rest) for angle, *rest in shapes}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_mass": 1.0}, "the lightest body weighs 1.036 kg"),
        ({"thigh": (70, 140)}, "thigh, in metres, must be"),
        ({"legs": (8,)}, "legs must be an integer from 3 to 6"),
        ({"legs": ()}, "legs must list"),
        ({"payload": -1}, "payload"),
        ({"candidates": 10**6}, "candidates must be an integer from 48 to 16,384"),
        ({"objective": "beauty"}, "unknown objective"),
    ],
)
def test_bad_limits(options, message):
    with pytest.raises(ValueError, match=message):
        DesignConfig(**options)


def test_a_course_measures_what_score_does():
    policy, bodies, command = small_policy(), [TEST_SET["tripod"], TEST_SET["heavy"]], (0.2, 0.1, 1)
    laps = run_course(policy, bodies, torch.tensor(command).expand(30, 2, 3), 5, "mujoco")
    scores = score(policy, bodies, repeats=2, steps=30, seed=5, command=command)
    assert laps.velocity_error == pytest.approx(scores.velocity_error)
    assert laps.yaw_error == pytest.approx(scores.yaw_error)
    transport = laps.power / (9.81 * laps.speed * [body.mass for body in bodies])
    assert np.where(laps.speed > 0, transport, np.inf) == pytest.approx(scores.cost_of_transport)


def test_a_course_covers_the_commands():
    course = task_course(2, np.random.default_rng(0))
    assert course.mean((0, 1)).tolist() == pytest.approx([0.175, 0, 0], abs=0.005)
    assert course.diff(dim=0).any(2).sum(0).tolist() == [5, 5]


def test_evolution_finds_a_known_optimum_and_drops_a_poor_leg_count():
    def judge(bodies, envs):
        rows = np.array([(b.legs[0].thigh - 0.09, b.legs[0].shin - 0.15) for b in bodies])
        cost = np.abs(rows).sum(1) + [len(body.legs) != 5 for body in bodies]
        return Trials(bodies, cost, cost, cost, cost, cost < 9, cost)

    judge.rng = np.random.default_rng(0)
    config = DesignConfig(legs=(4, 5), symmetry="radial", candidates=128, generations=20)
    batches = evolve(config, judge, lambda line: None)
    assert [len(batch.bodies) for batch in batches[:6]] == [128, 32, 32, 32, 32, 16]
    assert batches[-1].cost.min() < 0.002


def test_only_a_checked_body_wins_and_is_saved(tmp_path, monkeypatch):
    checked = []

    def fail_the_first(body, policy):
        checked.append(body)
        short = BodySpec.from_dict({"legs": [{"port_angle_deg": a} for a in (0, 5, 180)]})
        return check_body(short if len(checked) == 1 else body, policy)

    monkeypatch.setattr(search, "check_body", fail_the_first)
    monkeypatch.setattr(search, "_ENVS", 1)
    config = DesignConfig("speed", legs=(4,), payload=0.1, candidates=16, generations=1)
    designs = design_bodies(config, small_policy())
    (winner,) = designs.winners
    assert winner.body == checked[1]
    assert designs.reference.body.mass == pytest.approx(2.08)

    designs.save(tmp_path)
    assert BodySpec.load(tmp_path / "speed-4-legs.toml") == winner.body
    with (tmp_path / "designs.csv").open() as file:
        rows = {row["body"]: row for row in csv.DictReader(file)}
    assert float(rows["speed-4-legs"]["speed"]) == pytest.approx(winner.speed, 1e-4)
    assert (tmp_path / "trade-off.png").exists()
    with pytest.raises(FileExistsError, match="not empty"):
        designs.save(tmp_path)


@pytest.mark.slow
def test_the_default_search_saves_a_fifth_of_the_energy():
    designs = design_bodies()
    best, hexapod = designs.winners[0], designs.reference
    assert best.cost_of_transport <= 0.8 * hexapod.cost_of_transport
    assert best.velocity_error <= hexapod.velocity_error
    assert best.yaw_error <= hexapod.yaw_error
