"""Action chunks on Gymnasium envs, against a hand calculation."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

from torchrl_modbot import chunked

pytestmark = pytest.mark.filterwarnings("ignore:.*WARN")  # Gymnasium's advice on unbounded spaces


class Arm(gymnasium.Env):
    """Shows its step count everywhere, in buffers that it reuses. It succeeds at step 6."""

    def __init__(self):
        self.observation_space = spaces.Dict(
            {
                "video.wrist": spaces.Box(0, 255, (2, 2, 3), np.uint8),
                "video.depth": spaces.Box(0, 9999, (2, 2), np.uint16),
                "state.arm": spaces.Box(0, 99, (2,), np.float64),
                "extra": spaces.Dict(phase=spaces.Discrete(99)),
                "annotation.task": spaces.Text(20, charset="step 0123456789"),
            }
        )
        self.action_space = spaces.Dict(
            {"action.arm": spaces.Box(-9, 9, (2,)), "action.grip": spaces.Discrete(2)}
        )
        self.image, self.info = np.zeros((2, 2, 3), np.uint8), {}

    def observe(self):
        self.image[:] = self.count
        return {
            "video.wrist": self.image[::-1],
            "video.depth": np.full((2, 2), 300 * self.count, np.uint16),
            "state.arm": np.full(2, float(self.count)),
            "extra": {"phase": self.count},
            "annotation.task": f"step {self.count}",
        }

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.observe(), {}

    def step(self, action):
        self.count += 1
        self.info.update(count=self.count, success=self.count == 6)
        reward = action["action.arm"][0] * action["action.grip"]
        return self.observe(), reward, False, False, self.info


CHUNK = {
    "action.arm": np.array([[-1, 0], [-2, 0], [3, 0], [4, 0]], np.float32),
    "action.grip": np.array([1, 1, 0, 1]),
}


def test_each_kind_of_entry_has_its_own_stack():
    env = chunked(Arm(), 4, [-1, 0], [-6, -3, 0])
    check_env(env, skip_render_check=True)
    env.reset()
    observation, reward, _, _, info = env.step(CHUNK)
    assert observation in env.observation_space
    assert observation["video.wrist"][:, 0, 0, 0].tolist() == [0, 1, 4]
    assert observation["video.depth"][:, 0, 0].tolist() == [0, 300, 1200]
    assert observation["state.arm"].tolist() == [[3, 3], [4, 4]]
    assert observation["extra"]["phase"].tolist() == [3, 4]
    assert observation["annotation.task"] == "step 4"
    assert (reward, info["rewards"].tolist()) == (1, [-1, -2, 0, 4])
    assert [each["count"] for each in info["infos"]] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("options", "flags"),
    [({"terminate_on_success": True}, [True, False]), ({"max_episode_steps": 6}, [False, True])],
)
def test_an_end_in_mid_chunk(options, flags):
    env = chunked(Arm(), 4, None, [-1, 0], "max", **options)
    for _ in range(2):  # nothing survives the reset
        assert not env.reset()[0]["video.wrist"].any()
        env.step(CHUNK)
        observation, reward, *ends, info = env.step(CHUNK)
        assert set(observation) == {"video.wrist", "video.depth", "annotation.task"}
        assert observation["video.wrist"][:, 0, 0, 0].tolist() == [5, 6]
        assert (reward, ends, info["n_env_steps"], len(info["infos"])) == (-1, flags, 2, 2)
        assert info["dones"].tolist() == [False, True, True, True]


def test_modbot_in_chunks_equals_single_steps():
    plain, twin = (gymnasium.make("ModBot-v0", max_episode_steps=5) for _ in range(2))
    env, plan = chunked(twin, 7, [-2, 0]), np.random.default_rng(0).uniform(-1, 1, (7, 18))
    for each in (plain, env):
        each.reset(seed=3)
    steps = [plain.step(action) for action in plan[:5]]
    observation, reward, terminated, truncated, _ = env.step(plan)
    np.testing.assert_array_equal(observation, [steps[2][0], steps[4][0]])
    assert (reward, terminated, truncated) == (pytest.approx(sum(x[1] for x in steps)), False, True)


def test_bad_input_is_named():
    env = chunked(Arm(), 4)
    env.reset()
    with pytest.raises(ValueError, match=r"action.grip must have shape \(4,\), got \(5,\)"):
        env.step(CHUNK | {"action.grip": np.ones(5, int)})
    with pytest.raises(ValueError, match=r"action.arm must have shape \(4, 2\), got none"):
        env.step({"action.grip": CHUNK["action.grip"]})
    assert env.unwrapped.count == 0
    with pytest.raises(TypeError, match="single Gymnasium env"):
        chunked(gymnasium.make_vec("ModBot-v0", 2), 4)
