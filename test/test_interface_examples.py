import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def main_of(name):
    return runpy.run_path(str(EXAMPLES / name))["main"]


def test_sac(capsys):
    main_of("sac.py")(steps=2 * 8 * 4, num_envs=8, body="quadruped")
    assert 0 < float(capsys.readouterr().out.split("reward")[1].split()[0]) < 2.1


def test_stable_baselines3(capsys):
    main_of("sb3.py")(steps=4 * 24, num_envs=4, episode_steps=10)
    assert 0.5 < float(capsys.readouterr().out.split(":")[-1]) < 2.1


@pytest.mark.parametrize(("agents", "continuous"), [(2, False), (4, True)])
def test_mappo_on_simple_spread(agents, continuous):
    scores = main_of("mappo_spread.py")(agents, continuous, steps=1, num_envs=2, episodes=2)
    assert all(-150 < score < 0 for score in scores)


@pytest.mark.slow
def test_mappo_beats_a_random_policy_on_simple_spread():
    baseline, trained = main_of("mappo_spread.py")()
    assert trained > baseline + 3
