"""The manager alone, on scripted values: a source here is just a tensor."""

import warnings

import pytest
import torch

from torchrl_modbot.observations import (
    ConstantNoiseCfg,
    GaussianNoiseCfg,
    NoiseModelWithAdditiveBiasCfg,
    ObservationGroupCfg,
    ObservationManager,
    ObservationTermCfg,
    UniformNoiseCfg,
)
from torchrl_modbot.task.random import seed_keys


def term(func=lambda x: x, **options):
    return ObservationTermCfg(func, **options)


def run(script, terms, env_ids=None, **group):
    """The outputs (steps, N, ...) of one episode whose source is `script` (steps, N, ...)."""
    terms = terms if isinstance(terms, dict) else {"x": terms}
    config = {"g": ObservationGroupCfg(terms, **{"enable_corruption": True} | group)}
    keys = seed_keys(0, script.shape[1])
    manager = ObservationManager(config, script[0], script[0])
    manager.seed(keys)
    memory = manager.start(script[0], keys, torch.arange(len(keys)) if env_ids is None else env_ids)
    outputs = [manager.read(script[0], memory)["g"]]
    for source in script[1:]:
        manager.advance(source, memory)
        outputs.append(manager.read(source, memory)["g"])
    return torch.stack(outputs)


def clock(steps, envs=1):
    """A source that reads t at step t."""
    return torch.arange(float(steps)).view(-1, 1, 1).repeat(1, envs, 1)


def lags(steps=60, envs=500, **options):
    """(steps, N), from the step at which the longest lag can show."""
    options = {"delay_min_lag": 1, "delay_max_lag": 4} | options
    script = clock(steps + 4, envs)
    return (script - run(script, term(**options)))[4:, :, 0]


def test_the_order_is_noise_clip_scale_delay_history():
    cfg = term(
        noise=ConstantNoiseCfg(1.0),
        clip=(0, 3),
        scale=(10, -1),
        delay_min_lag=1,
        delay_max_lag=1,
        history_length=2,
    )
    assert run(clock(5).repeat(1, 1, 2), cfg)[:, 0].tolist() == [
        [10, -1, 10, -1],
        [10, -1, 10, -1],
        [10, -1, 20, -2],
        [20, -2, 30, -3],
        [30, -3, 30, -3],
    ]


def test_history_is_oldest_first_and_term_major_and_starts_full():
    terms = {"a": term(history_length=3), "b": term(lambda x: -x, history_length=2), "c": term()}
    assert run(clock(4) + 1, terms)[:, 0].tolist() == [
        [1, 1, 1, -1, -1, 1],
        [1, 1, 2, -1, -2, 2],
        [1, 2, 3, -2, -3, 3],
        [2, 3, 4, -3, -4, 4],
    ]


def test_a_groups_history_overrides_its_terms():
    terms = {"a": term(history_length=5), "b": term(lambda x: -x)}
    kept = {"history_length": 2, "flatten_history_dim": False}
    assert run(clock(3), terms, history_length=0)[-1, 0].tolist() == [2, -2]
    assert run(clock(3), terms, history_length=2)[-1, 0].tolist() == [1, 2, -1, -2]
    assert run(clock(3), terms, **kept)[-1, 0].tolist() == [[1, -1], [2, -2]]
    assert run(clock(3), terms, concatenate_dim=0, **kept)[-1, 0].tolist() == [[1], [2], [-1], [-2]]


def test_a_term_may_have_several_axes():
    script = torch.arange(3 * 2 * 4 * 5.0).view(3, 2, 4, 5)
    cfg = term(delay_min_lag=1, delay_max_lag=1, history_length=2, flatten_history_dim=False)
    assert torch.equal(run(script, cfg)[-1], script[:2].transpose(0, 1))


def test_buffers_too_large_for_memory_are_refused_before_they_exist():
    with pytest.raises(ValueError, match=r"term 'x': num_envs x \(history \+ lag\) x width"):
        run(torch.zeros(()).expand(1, 100_000, 100), term(history_length=1000))


def test_buffers_keep_no_autograd_graph():
    weight = torch.ones(1, requires_grad=True)
    assert not run(clock(3), term(lambda x: x * weight, history_length=2)).requires_grad


# Delay.


def test_lags_are_uniform_in_their_range_and_differ_between_envs_and_steps():
    drawn = lags()
    shares = drawn.long().flatten().bincount() / drawn.numel()
    assert shares.tolist() == pytest.approx([0, 0.25, 0.25, 0.25, 0.25], abs=0.01)
    for axis in (0, 1):
        assert (drawn.diff(dim=axis) == 0).float().mean() == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("per_env", [True, False])
@pytest.mark.parametrize("options", [{}, {"delay_hold_prob": 1.0}, {"delay_update_period": 9}])
def test_no_lag_leaves_its_range_even_right_after_a_reset(per_env, options):
    script = clock(12, 200)
    seen = run(script, term(delay_min_lag=2, delay_max_lag=4, delay_per_env=per_env, **options))
    assert ((script - 4).clamp(min=0) <= seen).all()
    assert (seen <= (script - 2).clamp(min=0)).all()


@pytest.mark.parametrize("options", [{}, {"delay_hold_prob": 0.5, "delay_update_period": 2}])
def test_a_shared_lag_is_the_same_in_every_env(options):
    drawn = lags(envs=5, delay_per_env=False, **options)
    assert (drawn == drawn[:, :1]).all()
    assert drawn.unique().tolist() == [1, 2, 3, 4]


def test_a_lag_is_kept_with_the_hold_probability():
    changed = lags(delay_hold_prob=0.8).diff(dim=0) != 0
    assert changed.float().mean() == pytest.approx(0.2 * 0.75, abs=0.01)


@pytest.mark.parametrize(("staggered", "phases"), [(True, [0, 1, 2, 3, 4]), (False, [0])])
def test_lags_are_drawn_once_a_period(staggered, phases):
    drawn = lags(steps=61, delay_update_period=5, delay_per_env_phase=staggered)
    changed = (drawn.diff(dim=0) != 0).view(12, 5, -1)  # the first is from step 4 to step 5
    assert (changed.any(0).sum(0) == 1).all()
    assert changed.any(0).any(1).nonzero()[:, 0].tolist() == phases
    assert changed.sum(1).float().mean() == pytest.approx(0.75, abs=0.02)


# Noise.


@pytest.mark.parametrize(("operation", "expected"), [("add", 5), ("scale", 6), ("abs", 3)])
@pytest.mark.parametrize(
    ("kind", "numbers"),
    [(ConstantNoiseCfg, [3]), (UniformNoiseCfg, [3, 3]), (GaussianNoiseCfg, [3, 0])],
)
def test_noise_adds_scales_or_replaces_but_only_with_corruption(kind, numbers, operation, expected):
    script, cfg = torch.full((2, 3, 4), 2.0), term(noise=kind(*numbers, operation=operation))
    assert (run(script, cfg) == expected).all()
    assert (run(script, cfg, enable_corruption=False) == 2).all()
    assert (script == 2).all()


def test_noise_has_its_distribution_in_each_element_and_is_fresh_at_each_step():
    terms = {
        "uniform": term(noise=UniformNoiseCfg((-1, 2), [1, 8])),
        "gaussian": term(noise=GaussianNoiseCfg(1.0, torch.tensor([0.5, 2]))),
    }
    noise = run(torch.zeros(2, 20_000, 2), terms)
    assert noise.mean((0, 1)).tolist() == pytest.approx([0, 5, 1, 1], abs=0.03)
    assert noise.std((0, 1)).tolist() == pytest.approx([2 / 12**0.5, 6 / 12**0.5, 0.5, 2], rel=0.02)
    assert (torch.cat([*noise], 1).T.corrcoef() - torch.eye(8)).abs().max() < 0.03


@pytest.mark.parametrize(("per_component", "distinct"), [(True, 12), (False, 4)])
def test_a_bias_lasts_for_the_episode(per_component, distinct):
    noise = NoiseModelWithAdditiveBiasCfg(ConstantNoiseCfg(10), UniformNoiseCfg(), per_component)
    seen = run(torch.zeros(5, 4, 3), term(noise=noise))
    assert (seen == seen[0]).all()
    assert len(seen.unique()) == distinct
    assert (seen - 10).abs().max() < 1


# NaN and Inf.


def spoiled(bad):
    script = torch.ones(3, 4, 2)
    script[1, 2, 1] = bad
    return script, {"good": term(lambda x: x[:, :1]), "bad": term(clip=(-5, 5), history_length=2)}


@pytest.mark.parametrize("per_term", [True, False])
@pytest.mark.parametrize("bad", [torch.nan, torch.inf, -torch.inf])
def test_nan_policies_name_the_term_and_the_env_and_see_through_clipping(bad, per_term):
    def under(policy):
        return run(*spoiled(bad), nan_policy=policy, nan_check_per_term=per_term)

    message = r"group 'g', term 'bad': NaN or Inf in envs \[2\]"
    expected = run(*spoiled(0))
    with pytest.raises(ValueError, match=message):
        under("error")
    with pytest.warns(RuntimeWarning, match=message) as caught:
        assert torch.equal(under("warn"), expected)
    assert len(caught) == 1
    with warnings.catch_warnings(action="error"):
        assert torch.equal(under("sanitize"), expected)


def test_nan_passes_by_default():
    assert run(*spoiled(torch.nan)).isnan().sum() == 2


def test_a_report_at_a_partial_reset_names_the_env_and_not_its_row():
    script, terms = spoiled(torch.nan)
    with pytest.raises(ValueError, match=r"envs \[30\]"):
        run(script[1:], terms, env_ids=torch.tensor([10, 20, 30, 40]), nan_policy="error")
