import numpy as np
import pytest
import torch

from torchrl_modbot.task.random import Random, seed_keys


@pytest.mark.parametrize("count", [1, 3, 8, 18, 100])
def test_the_torch_path_gives_the_numba_paths_bits(count, monkeypatch):
    numba, plain = Random(seed_keys(0, 33)), Random(seed_keys(0, 33))
    expected = [numba.uniform(count) for _ in range(3)]
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: True)
    for values in expected:
        torch.testing.assert_close(plain.uniform(count), values, rtol=0, atol=0)
    assert torch.equal(plain.keys, numba.keys)


def test_an_envs_numbers_depend_only_on_its_key():
    keys = seed_keys(1, 50)
    rows = torch.tensor([41, 7])
    assert torch.equal(Random(keys[rows]).uniform(5), Random(keys).uniform(5)[rows])


def test_draws_are_uniform_and_unrelated_across_envs_columns_steps_and_seeds():
    first, neighbour = Random(seed_keys(0, 20_000)), Random(seed_keys(1, 20_000))
    draws = torch.cat([first.uniform(3), first.uniform(3), neighbour.uniform(3)], dim=1)
    assert draws.min() > 0
    assert draws.max() < 1
    quantiles = torch.linspace(0, 1, len(draws))[:, None]
    assert (draws.sort(0).values - quantiles).abs().max() < 0.015  # Kolmogorov-Smirnov
    correlation = np.corrcoef(torch.cat([draws, draws.roll(1, 0)], dim=1).T)
    assert np.abs(correlation - np.eye(18)).max() < 0.03


def test_normal_draws_have_the_right_moments():
    x = Random(seed_keys(0, 10_000)).normal(20).double()
    moments = [x.pow(power).mean().item() for power in (1, 2, 3, 4)]
    assert moments == pytest.approx([0, 1, 0, 3], abs=0.05)


def test_integers_include_both_ends_equally_often():
    counts = Random(seed_keys(0, 30_000)).integers(2, 4).bincount()
    assert counts.tolist() == pytest.approx([0, 0, 10_000, 10_000, 10_000], rel=0.03)
