"""The locomotion task on a batch of different robots."""

from collections.abc import Mapping, Sequence
from typing import Any

import mujoco
import torch
from tensordict import TensorDict, TensorDictBase
from torch import Tensor
from torchrl.data import Composite, Unbounded

from .. import checks
from ..body import TEST_SET, BodySpec, sample_bodies
from ..body.hardware import NUM_JOINTS, SUBSTEPS
from ..observations import ObservationManager, default_observations
from ..observations.config import Observations
from ..task.actions import ServoActions
from ..task.commands import Command, CommandRanges, Commands
from ..task.morphology import Morphology
from ..task.random import Random, seed_keys
from ..task.resets import JOINT_NOISE, starting_qpos
from ..task.rewards import RewardChanges, Rewards
from ..task.state import RobotState
from ..task.terminations import has_fallen
from .episodes import Episodes
from .mujoco import MujocoEnv
from .pool import BodyPool, as_pool, compile_body
from .snapshots import read_snapshot, tidy_robot_state

DEFAULT_POOL_SIZE = 1000
_FLAGS = ("done", "terminated", "truncated")


class ModBotEnv(MujocoEnv):
    """Modular legged robots that track a velocity command. docs/task.md defines the task.

    Args:
        bodies: env i starts on `bodies[i % len(bodies)]`; a pool larger than the batch is walked
            through at resets. By default `sample_bodies(min(num_envs, 1000), seed=0)`.
        commands: the ranges that commands are drawn from.
        command: pins the command instead; see `pin_command`.
        rewards: changes to the reward terms, by name: a weight, a `RewardTerm`, or None.
        report_rewards: adds each weighted term to the output, under `("reward_terms", name)`.
        observations: named groups of terms, each a key of the output.
        kwargs: as for `MujocoEnv`: `backend`, `num_envs`, `device`, `num_threads`, ...
    """

    DEFAULT_BACKEND = "fused"
    FRAME_SKIP = SUBSTEPS
    RESET_NOISE_SCALE = JOINT_NOISE

    def __init__(
        self,
        *,
        bodies: BodySpec | Sequence[BodySpec] | None = None,
        commands: CommandRanges | None = None,
        command: Command | None = None,
        rewards: RewardChanges | None = None,
        report_rewards: bool = False,
        observations: Observations | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        self._init_simulation(compile_body(TEST_SET["hexapod"]), **kwargs)
        self._report_rewards = report_rewards
        count, dtype, device = self.num_envs, self.dtype, self.device
        if bodies is None:
            bodies = sample_bodies(min(count, DEFAULT_POOL_SIZE))
        self._actions = ServoActions(dtype, device)
        self._commands = Commands(commands or CommandRanges(), count, dtype, device)
        self._commands.pin(command)
        self._pool = BodyPool(as_pool(bodies), self._backend.backend, dtype)
        self._all = torch.arange(count, device=device)
        self._divergences = torch.zeros_like(self._all)

        self._episodes = episodes = self._backend.episodes
        episodes["body"] = self._pool.deal(count)
        episodes["command"] = torch.zeros(count, 3, dtype=dtype, device=device)
        episodes["last_action"] = torch.zeros(count, NUM_JOINTS, dtype=dtype, device=device)
        episodes["rng"] = torch.zeros_like(self._all)
        self._morphology = self._pool.morphology.select(episodes["body"])
        example = self._robot(episodes, self._morphology)
        self.rewards = Rewards(rewards or {}, example)
        config = default_observations() if observations is None else observations
        self.observations = ObservationManager(config, example)
        self._pool.install(self._all, episodes["body"])
        self._restart(self._all, body=episodes["body"].clone())
        self._init_interface(seed)

    @property
    def bodies(self) -> Sequence[BodySpec]:
        """The pool. `get_state()["body"]` holds each env's index into it."""
        return self._pool.bodies

    @property
    def robot(self) -> RobotState:
        """A copy of what the observation terms now see."""
        return self._robot(self._episodes.select(self._all), self._morphology.select(self._all))

    @property
    def reward_terms(self) -> TensorDict:
        """Each weighted term (N, 1) of the last step's reward, and `"fall"`. They sum to it."""
        return TensorDict(self.rewards.itemise(), self.batch_size, device=self.device)

    @property
    def divergences(self) -> Tensor:
        """(N,): how many of each env's episodes a non-finite action or state has ended."""
        return self._divergences.clone()

    def pin_command(self, command: Command | None) -> None:
        """Fix (vx, vy, yaw rate), for all envs (3,) or for each (N, 3); None draws them again.

        It shows in the next observation, so a reward is always for a command that the policy saw.
        """
        self._commands.pin(command)

    def get_state(self) -> TensorDict:
        """A copy of all that the future depends on; `reset(state, set_state=True)` restores it."""
        cursor = torch.full_like(self._all, self._pool.cursor)
        return self._pack({**self._episodes.select(self._all), "pool_cursor": cursor})

    def maybe_reset(self, tensordict: TensorDictBase) -> TensorDictBase:
        """Restart the envs that are done. Unlike TorchRL's version, it computes only their rows."""
        if self.from_pixels:
            return super().maybe_reset(tensordict)
        done = tensordict.get("done", None)
        env_ids = self._all[:0] if done is None else done.nonzero()[:, 0]
        if len(env_ids):
            for key, rows in self._first_outputs(*self._restart(env_ids)).items():
                # A copy: the step's own output shares this tensor and must keep its end.
                merged = tensordict.get(key).clone()
                merged[env_ids] = rows
                tensordict.set(key, merged)
        return tensordict

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        action, active = self._read_action(tensordict), self._read_mask(tensordict, "_step")
        return self._after_step(self._advance(action, active))

    def _advance(self, action: Tensor, active: Tensor | None = None) -> dict[str, Any]:
        """One control step. Envs that are not `active` stay as they were and earn nothing."""
        episodes = self._episodes
        action, targets = self._actions(action, self._morphology.joint_mask)
        before = self._robot(episodes, self._morphology)
        diverged = self._backend.step(targets, self.frame_skip, active)
        self._divergences += diverged

        robot = self._robot(episodes, self._morphology)
        robot.action = action
        fallen = self._compute_done(before, robot).view(-1) | diverged
        reward = self._compute_reward(before, action, robot).view(-1)
        reward = self.rewards.settle(reward, fallen, active)

        rng = Random(episodes["rng"])
        command = self._commands.next(episodes["command"], rng)
        changes = {"command": command, "last_action": action, "ended": fallen, "rng": rng.keys}
        episodes.advance(changes, active)
        robot.command, robot.action = episodes["command"], episodes["last_action"]

        outputs: dict[str, Any] = self.observations.read(robot)
        outputs |= self._flags() | {"reward": reward[:, None]}
        if self._report_rewards:
            outputs["reward_terms"] = self.reward_terms
        return outputs

    def _compute_reward(self, state: RobotState, action: Tensor, next_state: RobotState) -> Tensor:
        return self.rewards(next_state)

    def _compute_done(self, state: RobotState, next_state: RobotState) -> Tensor:
        return has_fallen(next_state)

    def _reset(
        self,
        tensordict: TensorDictBase | None = None,
        set_state: bool = False,
        state: TensorDictBase | None = None,
    ) -> TensorDictBase:
        """`reset(state=snapshot)` is `reset(snapshot, set_state=True)`, less the snapshot's keys."""
        mask = self._read_mask(tensordict, "_reset")
        env_ids = self._all if mask is None else mask.nonzero()[:, 0]
        if set_state or state is not None:
            self._restore(env_ids, tensordict if state is None else state)
        elif len(env_ids):
            self._restart(env_ids)
        robot = self._robot(self._episodes, self._morphology)
        outputs = self._first_outputs(robot, self._episodes)
        if tensordict is not None and mask is not None:
            # TorchRL takes the other envs' rows from the input, and zeros if it has none.
            outputs |= {key: flag & ~mask[:, None] for key, flag in self._flags().items()}
            tensordict.update({k: x.clone() for k, x in outputs.items() if k not in tensordict})
        return self._after_reset(outputs, env_ids)

    def _restore(self, env_ids: Tensor, snapshot: Any) -> None:
        given = read_snapshot(snapshot, self._episodes, env_ids)
        body = given["body"] if "body" in given else self._episodes["body"][env_ids]
        if ((body < 0) | (body >= len(self.bodies))).any():
            raise ValueError(f"body must index this env's pool: 0 to {len(self.bodies) - 1}")
        tidy_robot_state(given, self._pool.morphology.joint_mask[body])
        self._restart(env_ids, body, given)
        if "pool_cursor" in snapshot and len(env_ids) == self.num_envs:
            self._pool.cursor = int(snapshot["pool_cursor"][0]) % len(self.bodies)

    def _restart(
        self, env_ids: Tensor, body: Tensor | None = None, given: Mapping[str, Tensor] = {}
    ) -> tuple[RobotState, Episodes]:
        """Start new episodes, from `given` entries where there are any; return their rows."""
        episodes, pool = self._episodes, self._pool
        current = episodes["body"].index_select(0, env_ids)
        if body is None:
            body = pool.deal(len(env_ids)) if len(pool.bodies) > self.num_envs else current
        morphology = pool.morphology.select(body)
        if not torch.equal(body, current):
            pool.install(env_ids, body)
            self._morphology.write(env_ids, morphology)

        rng = Random(episodes["rng"].index_select(0, env_ids))
        rows = episodes.zeros(len(env_ids))  # so nothing survives a reset by oversight
        qpos = starting_qpos(morphology, rng, self.reset_noise_scale)
        rows.update(qpos=qpos.to(rows["qpos"].dtype), command=self._commands.first(env_ids, rng))
        rows.update(body=body, rng=rng.keys)
        rows.update(given)
        episodes.write(env_ids, rows)
        return self._robot(rows, morphology), rows

    def _set_seed(self, seed: int | None) -> None:
        if seed is not None:
            keys = seed_keys(checks.integer("seed", seed, 0), self.num_envs)
            self._episodes["rng"], self._pool.cursor = keys.to(self.device), 0

    def _model_of(self, env: int) -> mujoco.MjModel:
        return self._pool.model(int(self._episodes["body"][env]))

    def _robot(self, rows: Episodes, body: Morphology) -> RobotState:
        physics = (rows[key].to(self.dtype) for key in ("qpos", "qvel", "actuator_force"))
        qpos, qvel, torque = physics
        action = rows["last_action"]
        return RobotState(qpos, qvel, torque, rows["command"], action, action, body)

    def _flags(self) -> dict[str, Tensor]:
        terminated = self._episodes["ended"][:, None].clone()
        truncated = self._episodes["steps"][:, None] >= self.max_episode_steps
        return {"done": terminated | truncated, "terminated": terminated, "truncated": truncated}

    def _first_outputs(self, robot: RobotState, rows: Episodes) -> dict[str, Any]:
        count = len(rows["ended"])
        outputs: dict[str, Any] = self.observations.read(robot)
        outputs |= {k: rows["ended"].new_zeros(count, 1) for k in _FLAGS}
        if self._report_rewards:
            outputs["reward_terms"] = self.reward_terms.new_zeros(count)
        return outputs

    def _make_obs_spec(self) -> Composite:
        first = self._first_outputs(self.robot, self._episodes)
        spec = Composite(shape=self.batch_size, device=self.device)
        for key, x in self._pack(first).exclude(*_FLAGS).items(True, True):
            spec[key] = Unbounded(x.shape, dtype=x.dtype, device=self.device)
        return spec
