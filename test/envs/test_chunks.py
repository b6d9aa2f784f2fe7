"""Action chunks, against the same actions taken one at a time."""

import pytest
import torch
from driving import actions, make_env, mask_of, reset_some, step
from tensordict import TensorDict
from torchrl.data import Binary, Composite, NonTensor, Unbounded
from torchrl.envs import EnvBase, MultiAction, SerialEnv, TransformedEnv, check_env_specs

from torchrl_modbot import AntEnv, chunked, per_leg, preset_options

BACKENDS = [
    "fused",
    "mujoco",
    *(pytest.param(name, marks=pytest.mark.slow) for name in ("mjx", "mujoco-torch")),
]
DELTAS = [-4, -2, 0]
CAMERA = {"num_envs": 2, "from_pixels": True, "render_width": 24, "render_height": 16}


class Counter(EnvBase):
    """Observes its step count, pays its action, and succeeds at step `goal`."""

    def __init__(self, goal=3):
        super().__init__()
        self.goal, self.count = goal, 0
        self.observation_spec = Composite(
            count=Unbounded((1,)),
            success=Binary(1, dtype=torch.bool),
            task=NonTensor(shape=(), example_data=""),
        )
        self.action_spec, self.reward_spec = Unbounded((1,)), Unbounded((1,))

    def _outputs(self):
        success, count = torch.tensor([self.count == self.goal]), torch.tensor([1.0 * self.count])
        return TensorDict(count=count, success=success, task=f"at {self.count}")

    def _reset(self, tensordict):
        self.count = 0
        return self._outputs()

    def _step(self, tensordict):
        self.count += 1
        return self._outputs().set("reward", tensordict["action"].clone())

    def _set_seed(self, seed):
        pass


def run_chunk(env, plan):
    """`plan` is (steps, N, 18)."""
    return env.step(TensorDict({"action": plan.transpose(0, 1)}, env.batch_size))["next"]


def one_at_a_time(env, first, plan, key="observation"):
    """`key` from the reset on, (N, steps + 1, ...), and the rewards (N, steps)."""
    outcomes = [step(env, action) for action in plan]
    values = torch.stack([first[key], *(x[key] for x in outcomes)], 1)
    return values, torch.cat([x["reward"] for x in outcomes], 1)


def padded(age, deltas=DELTAS):
    return [max(age + delta, 0) for delta in deltas]


@pytest.mark.parametrize("backend", BACKENDS)
def test_specs_and_an_end_in_mid_chunk_on_each_backend(backend):
    env = chunked(make_env(backend=backend, num_envs=2), 3, DELTAS)
    check_env_specs(env)
    assert env.action_spec.shape == (2, 3, 18)
    env.reset(state=env.get_state().set("steps", torch.tensor([0, 998])))
    outcome = run_chunk(env, actions(env, 3))
    assert outcome["n_env_steps"].tolist() == [[3], [2]]
    assert env.get_state()["steps"].tolist() == [3, 1000]
    assert torch.equal(outcome["observation"][:, -1], env.observe()["observation"])
    env.close()


@pytest.mark.parametrize(("length", "preset"), [(1, "default"), (7, "sim2real"), (50, "default")])
def test_chunks_equal_single_steps(length, preset):
    plain, twin = (make_env(**preset_options(preset)) for _ in range(2))
    env, plan = chunked(twin, length, DELTAS), actions(plain, 3 * length, std=0.1)
    values, rewards = one_at_a_time(plain, plain.reset(), plan)
    assert torch.equal(env.reset()["observation"], values[:, [0, 0, 0]])
    for end in range(length, len(plan) + 1, length):
        outcome = run_chunk(env, plan[end - length : end])
        assert torch.equal(outcome["observation"], values[:, padded(end)])
        assert torch.equal(outcome["rewards"], rewards[:, end - length : end])
        torch.testing.assert_close(outcome["reward"][:, 0], rewards[:, end - length : end].sum(1))
        assert (outcome["n_env_steps"] == length).all()
        assert not outcome["dones"].any()


def test_a_plain_env_and_a_transformed_one_give_the_same_chunks():
    """The first is stepped directly, and the second through TorchRL."""
    options = {"report_rewards": True, "max_episode_steps": 5}
    envs = make_env(**options), TransformedEnv(make_env(**options))
    outcomes = []
    for env in (chunked(env, 3, DELTAS) for env in envs):
        env.reset(state=env.get_state().set("steps", torch.arange(env.num_envs) % 5))
        outcomes.append(torch.stack([run_chunk(env, actions(env, 3)) for _ in range(2)]))
    assert outcomes[0]["n_env_steps"].unique().numel() > 1
    assert (outcomes[0] == outcomes[1]).all()


def test_it_agrees_with_torchrls_multi_action():
    theirs = TransformedEnv(make_env(), MultiAction(reward_aggregation="sum"))
    ours, chunk = chunked(make_env(), 5), actions(theirs, 5).transpose(0, 1)
    expected, outcome = (env.step(env.reset().set("action", chunk)) for env in (theirs, ours))
    assert torch.equal(outcome["next", "observation"][:, 0], expected["next", "observation"])
    torch.testing.assert_close(outcome["next", "reward"], expected["next", "reward"])


@pytest.mark.parametrize("how", ["sum", "mean", "max", "min"])
def test_envs_that_end_in_mid_chunk_stop_there(how):
    plain = make_env(num_envs=3)
    env = chunked(make_env(num_envs=3), 7, DELTAS, reward_aggregation=how)
    state, plan = plain.get_state(), actions(plain, 7, std=0.1)
    state["steps"][1] = 995
    plan[2, 2] = torch.nan  # ends the episode as a fall does
    values, rewards = one_at_a_time(plain, plain.reset(state=state), plan)
    inputs = env.reset(state=state).set("action", plan.transpose(0, 1))
    stepped, following = env.step_and_maybe_reset(inputs)

    outcome = stepped["next"]
    assert outcome["terminated"][:, 0].tolist() == [False, False, True]
    assert outcome["truncated"][:, 0].tolist() == [False, True, False]
    assert outcome["dones"].sum(1).tolist() == [0, 3, 5]
    for row, count in enumerate([7, 5, 3]):
        assert outcome["n_env_steps"][row] == count
        assert torch.equal(outcome["observation"][row], values[row, padded(count)])
        assert outcome["rewards"][row].tolist() == rewards[row, :count].tolist() + [0] * (7 - count)
        torch.testing.assert_close(outcome["reward"][row, 0], getattr(rewards[row, :count], how)())

    assert env.get_state()["steps"].tolist() == [7, 0, 0]
    assert torch.equal(following["observation"][0], outcome["observation"][0])
    first = env.observe()["observation"][1:, None]
    assert torch.equal(following["observation"][1:], first.expand(2, 3, 93))
    assert not following["done"].any()


def test_its_own_time_limit_truncates_and_restarts_the_env():
    env = chunked(make_env(), 4, max_episode_steps=6)
    steps = env.rollout(4, break_when_any_done=False)["next"][0]
    assert steps["n_env_steps"][:, 0].tolist() == [4, 2, 4, 2]
    assert steps["truncated"][:, 0].tolist() == [False, True, False, True]
    assert not steps["terminated"].any()


def test_a_partial_reset_and_a_held_env_disturb_no_other():
    env, twin = (chunked(make_env(), 3, DELTAS) for _ in range(2))
    plan, chosen = actions(env, 3, std=0.1), mask_of(env, 1)
    for each in (env, twin):
        each.reset()
        before = run_chunk(each, plan)
    restarted = reset_some(env, chosen)["observation"]
    assert torch.equal(restarted[~chosen], before["observation"][~chosen])
    assert torch.equal(restarted[1], env.observe()["observation"][1].expand(3, 93))

    inputs = TensorDict({"action": plan.transpose(0, 1), "_step": ~chosen}, env.batch_size)
    outcome = env.step(inputs)["next"]
    assert torch.equal(
        outcome["observation"][~chosen], run_chunk(twin, plan)["observation"][~chosen]
    )
    assert torch.equal(outcome["observation"][1], restarted[1])
    assert (outcome["n_env_steps"][1], outcome["reward"][1]) == (0, 0)


@pytest.mark.parametrize(("terminate", "count"), [(True, 3), (False, 5)])
def test_success_and_text_in_an_unbatched_env(terminate, count):
    env = chunked(Counter(), 5, [-1, 0], terminate_on_success=terminate)
    check_env_specs(env)
    outcome = env.step(env.reset().set("action", torch.ones(5, 1)))["next"]
    assert outcome["count"].tolist() == [[count - 1], [count]]
    assert (outcome["reward"], outcome["task"]) == (count, f"at {count}")
    assert (outcome["terminated"], outcome["truncated"]) == (terminate, False)


def test_torchrls_batched_envs_stop_one_by_one():
    batch = SerialEnv(2, Counter, create_env_kwargs=[{"goal": 2}, {"goal": 9}])
    env = chunked(batch, 4, terminate_on_success=True)
    steps = env.rollout(2, break_when_any_done=False)["next"]
    assert steps["count"][:, :, 0, 0].tolist() == [[2, 2], [4, 8]]
    assert steps["task"] == [["at 2", "at 2"], ["at 4", "at 8"]]


def test_legs_take_chunks():
    env, plain = chunked(per_leg(make_env(max_episode_steps=5)), 3, [-1, 0]), make_env()
    plan = actions(plain, 3, std=0.1)
    values, _ = one_at_a_time(plain, plain.reset(), plan)
    chunk = plan.transpose(0, 1).unflatten(-1, (6, 3))
    outcome = env.step(env.reset().set(("agents", "action"), chunk))["next"]
    assert torch.equal(outcome["state"], values[:, 2:])
    check_env_specs(env, break_when_any_done=False)


def test_only_the_frames_that_are_used_are_rendered(drawn):
    plain, twin = make_env(**CAMERA), make_env(**CAMERA)
    env = chunked(twin, 10, None, DELTAS)
    state, plan = plain.get_state().set("steps", torch.tensor([0, 993])), actions(plain, 10)
    frames, _ = one_at_a_time(plain, plain.reset(state=state), plan, "pixels")
    drawn.clear()
    assert torch.equal(env.reset(state=state)["pixels"], frames[:, [0, 0, 0]])
    assert sum(drawn) == 2
    stepped, following = env.step_and_maybe_reset(
        TensorDict({"action": plan.transpose(0, 1)}, env.batch_size)
    )
    assert sum(drawn) == 2 + 6 + 1  # of 17 steps and 3 resets
    assert "observation" not in stepped["next"]
    assert torch.equal(stepped["next", "pixels"][0], frames[0, [6, 8, 10]])
    assert torch.equal(stepped["next", "pixels"][1], frames[1, [3, 5, 7]])
    assert torch.equal(following["pixels"][1], twin.render(1).expand(3, -1, -1, -1))
    for each in (plain, env):
        each.close()


def test_a_frame_that_several_chunks_use_is_rendered_once(drawn):
    env = chunked(AntEnv(seed=0, pixels_only=True, **CAMERA), 1, video_delta_indices=DELTAS)
    drawn.clear()
    steps = env.rollout(6)["next", "pixels"]
    assert sum(drawn) == 2 * 7
    assert torch.equal(steps[:, 5, 0], steps[:, 1, 2])
    assert torch.equal(steps[:, 5, 2], env.render())
    env.close()


@pytest.mark.parametrize("shape", [(2, 3, 18), (2, 5, 18), (2, 18)])
def test_a_chunk_of_the_wrong_length_is_refused_before_any_step(shape):
    env = chunked(make_env(num_envs=2), 4)
    with pytest.raises(ValueError, match=r"action must have shape \(2, 4, 18\)"):
        env.step(env.reset().set("action", torch.zeros(shape)))
    assert not env.get_state()["steps"].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_action_steps": 0}, "n_action_steps must be an integer from 1 to 4,096"),
        ({"n_action_steps": 10**9}, "n_action_steps must be an integer from 1 to 4,096"),
        ({"state_delta_indices": [0, 1]}, "each of state_delta_indices"),
        ({"state_delta_indices": [-2, -1]}, "end at 0"),
        ({"state_delta_indices": [-3, -1, 0]}, "rise evenly"),
        ({"state_delta_indices": [0, 0]}, "rise evenly"),
        ({"state_delta_indices": []}, "end at 0"),
        ({"video_delta_indices": 0}, "video_delta_indices must be a list"),
        ({"state_delta_indices": None}, "from_pixels=True"),
        ({"reward_aggregation": "last"}, "valid: 'sum', 'mean', 'max', 'min'"),
        ({"max_episode_steps": 0}, "max_episode_steps"),
        ({"terminate_on_success": True}, 'needs a "success" entry'),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        chunked(make_env(num_envs=1), **{"n_action_steps": 4, **options})


def test_a_history_too_large_for_memory_is_refused():
    env = make_env(num_envs=1, from_pixels=True, render_width=1024, render_height=1024)
    with pytest.raises(ValueError, match="the limit is 4 GiB"):
        chunked(env, 4, video_delta_indices=[-4096, 0])
    env.close()
