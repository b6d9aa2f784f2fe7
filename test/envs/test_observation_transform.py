import pytest
import torch
from driving import actions, make_env, mask_of, step
from tensordict.nn import TensorDictModule
from torchrl.envs import PendulumEnv, SerialEnv, StepCounter, TransformedEnv, check_env_specs

from torchrl_modbot import ObservationTransform
from torchrl_modbot.observations import ObservationGroupCfg as Group
from torchrl_modbot.observations import ObservationTermCfg as Term
from torchrl_modbot.observations import UniformNoiseCfg, terms

STAGES = {"clip": (-1, 1), "scale": 2, "delay_min_lag": 1, "delay_max_lag": 1, "history_length": 3}


def counted(seed=0, limit=4, **options):
    """A pendulum that also observes its step count through the pipeline."""
    count = Term(lambda td: td["step_count"], **options)
    groups = {"count": Group({"count": count}, enable_corruption=True)}
    env = TransformedEnv(PendulumEnv(), StepCounter(limit))
    return env.append_transform(ObservationTransform(groups, seed))


def test_an_unbatched_env_gets_delay_and_history_that_restart_with_its_episodes():
    env = counted(delay_min_lag=1, delay_max_lag=1, history_length=2)
    check_env_specs(env)
    rollout = env.rollout(6, break_when_any_done=False)
    assert rollout["count"].tolist() == [[0, 0], [0, 0], [0, 1], [1, 2], [0, 0], [0, 0]]
    assert rollout["next", "count"][3].tolist() == [2, 3]
    assert "(2,)" in str(env.transform[-1].manager)


def test_noise_follows_the_seed_and_differs_between_episodes():
    def noise(seed):
        return counted(seed, noise=UniformNoiseCfg()).rollout(8, break_when_any_done=False)["count"]

    assert torch.equal(noise(0), noise(0))
    assert len(torch.cat([noise(0), noise(1)]).unique()) == 16


def test_envs_of_a_batch_reset_apart():
    limits = [lambda n=n: TransformedEnv(PendulumEnv(), StepCounter(n)) for n in (2, 5)]
    groups = {"count": Group({"count": Term(lambda td: td["step_count"], history_length=2)})}
    env = TransformedEnv(SerialEnv(2, limits), ObservationTransform(groups))
    assert env.rollout(4, break_when_any_done=False)["count"].tolist() == [
        [[0, 0], [0, 1], [0, 0], [0, 1]],
        [[0, 0], [0, 1], [1, 2], [2, 3]],
    ]


@pytest.mark.parametrize("name", ["joints", "observation"])
def test_it_equals_the_envs_own_manager_even_in_place_of_its_input(name):
    own = make_env(observations={name: Group({"x": Term(terms.joint_pos, **STAGES)})})
    cfg = Term(lambda td: td["observation"][:, 39:57], **STAGES)
    wrapped = TransformedEnv(make_env(), ObservationTransform({name: Group({"x": cfg})}))
    check_env_specs(wrapped)
    seen = []
    for env in (own, wrapped):
        plan = actions(env, 10)
        plan[[2, 5], [0, 4]] = torch.nan  # ends one episode at a time
        env.set_seed(1)
        policy = TensorDictModule(iter(plan).__next__, [], ["action"])
        rollout = env.rollout(10, policy, break_when_any_done=False)
        held = step(env, plan[0], mask_of(env, 1))[name]
        seen.append((rollout[name], rollout["next", name], held, step(env)[name]))
    torch.testing.assert_close(*seen, rtol=0, atol=0)
