"""benchmarks/soak.py at a tiny size: it passes, and it would notice each fault."""

import itertools
import runpy
from pathlib import Path
from random import Random
from types import SimpleNamespace

import psutil
import pytest
import torch

from torchrl_modbot import ModBotEnv
from torchrl_modbot.body.spec import LIMITS

SOAK = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "soak.py"))


def soak():
    SOAK["main"](steps=3 * 6 * 20, num_envs=6)


def test_it_passes(capsys):
    soak()
    *_, last_report, _, _, _, verdict = capsys.readouterr().out.splitlines()
    assert "360 steps, 6 episodes, 6 bad actions, 0 not caught" in last_report
    assert verdict == "PASS"


def test_its_bodies_reach_every_limit():
    rng = Random(0)
    bodies = [SOAK["any_body"](rng) for _ in range(100)]
    assert {len(body.legs) for body in bodies} == {3, 4, 5, 6}
    for name, limits in LIMITS.items():
        values = [getattr(body if name == "plate_mass" else body.legs[0], name) for body in bodies]
        assert (min(values), max(values)) == limits


@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        ("_compute_reward", lambda env, state, action, _: action[:, 0] * torch.nan, "non-finite"),
        ("divergences", torch.zeros(6), "6 not caught"),
        ("unsolved", torch.ones(6), "18 unsolved"),
    ],
)
def test_it_notices_a_fault(monkeypatch, name, fault, message):
    monkeypatch.setattr(ModBotEnv, name, fault)
    with pytest.raises(SystemExit, match=f"FAIL: .*{message}"):
        soak()


def test_it_notices_a_leak(monkeypatch):
    sizes = (SimpleNamespace(rss=mebibytes << 20) for mebibytes in itertools.count(100, 2))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: next(sizes))
    with pytest.raises(SystemExit, match="memory grew from 110 to 118 MiB"):
        soak()
