"""Evaluation and the design search on a GPU give what they give on the CPU."""

import csv

import numpy as np
import pytest
import torch

from torchrl_modbot import TEST_SET, load_policy
from torchrl_modbot.cli import eval as eval_command
from torchrl_modbot.evaluation.scores import score
from torchrl_modbot.studies.design.course import run_course

BODIES = [TEST_SET["hexapod"], TEST_SET["quadruped"]]


@pytest.mark.parametrize("policy_is_there", [False, True])
def test_scores_wherever_the_policy_is(device, policy_is_there):
    policy = load_policy(device=device if policy_is_there else "cpu")
    ours, on_cpu = (
        score(policy, BODIES, backend="fused", steps=4, device=x).summary() for x in (device, "cpu")
    )
    assert ours == pytest.approx(on_cpu, abs=1e-3)
    assert next(policy.parameters()).is_cpu != policy_is_there


def test_the_eval_command(device, tmp_path):
    def reward(where):
        options = f"--body tripod --backend fused --steps 3 --device {where}"
        eval_command.main([*options.split(), "--out", str(tmp_path)])
        (row,) = csv.DictReader(next(tmp_path.glob("*.csv")).read_text().splitlines())
        return float(row["reward"])

    assert reward(device) == pytest.approx(reward("cpu"), abs=1e-3)


def test_the_design_course(device):
    course = torch.tensor([0.2, 0, 0]).expand(4, 2, 3)
    laps = (run_course(load_policy(), BODIES, course, 0, device=str(x)) for x in (device, "cpu"))
    for ours, on_cpu in zip(*laps, strict=True):
        np.testing.assert_allclose(ours, on_cpu, rtol=1e-2, atol=1e-3)
