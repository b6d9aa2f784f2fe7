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
from ..body.hardware import SUBSTEPS
from ..observations import ObservationManager, default_observations
from ..observations.config import Observations
from ..task.actions import ServoActions
from ..task.commands import Command, CommandRanges, Commands
from ..task.random import Random, seed_keys
from ..task.randomisation import Randomisation
from ..task.resets import JOINT_NOISE
from ..task.rewards import RewardChanges, Rewards
from ..task.state import RobotState
from ..task.terminations import has_fallen
from .episodes import Episodes
from .mujoco import MujocoEnv
from .pool import as_pool, compile_body
from .robots import Robots
from .snapshots import read_snapshot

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
        randomisation: the faults to draw at each reset, and pushes; by default none.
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
        randomisation: Randomisation | None = None,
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
        self._robots = Robots(self._backend, as_pool(bodies), randomisation, dtype)
        self._episodes = episodes = self._backend.episodes
        self._morphology = self._robots.morphology
        self._all = torch.arange(count, device=device)
        self._divergences = torch.zeros_like(self._all)

        example = self._robots.state()
        self.rewards = Rewards(rewards or {}, example)
        config = default_observations() if observations is None else observations
        self.observations = ObservationManager(config, example, example.qpos)
        episodes.adopt(self._first_memory(example, episodes, self._all))
        self._restart(self._all, {"body": episodes["body"].clone()})
        self._init_interface(seed)

    @property
    def bodies(self) -> Sequence[BodySpec]:
        """The pool. `get_state()["body"]` holds each env's index into it."""
        return self._robots.pool.bodies

    @property
    def robot(self) -> RobotState:
        """A copy of what the observation terms now see."""
        rows, body = self._episodes.select(self._all), self._morphology.select(self._all)
        return self._robots.state_of(rows, body)

    @property
    def reward_terms(self) -> TensorDict:
        """Each weighted term (N, 1) of the last step's reward, and `"fall"`. They sum to it."""
        return TensorDict(self.rewards.itemise(), self.batch_size, device=self.device)

    @property
    def divergences(self) -> Tensor:
        """(N,): how many of each env's episodes a non-finite action or state has ended."""
        return self._divergences.clone()

    @property
    def unsolved(self) -> Tensor | None:
        """(N,): each env's physics steps so far on which the solver ran out of iterations.

        None on backends other than "fused", which do not count them.
        """
        counts = self._backend.backend.unsolved
        return None if counts is None else torch.as_tensor(counts).clone()

    def pin_command(self, command: Command | None) -> None:
        """Fix (vx, vy, yaw rate), for all envs (3,) or for each (N, 3); None draws them again.

        It shows in the next observation, so a reward is always for a command that the policy saw.
        """
        self._commands.pin(command)

    def observe(self) -> TensorDict:
        """The current observations, again. It draws no noise and moves no buffer."""
        return self._pack(self.observations.read(self._robots.state(), self._episodes))

    def get_state(self) -> TensorDict:
        """A copy of all that the future depends on; `reset(state, set_state=True)` restores it."""
        return self._pack(self._entries().select(self._all))

    def maybe_reset(self, tensordict: TensorDictBase) -> TensorDictBase:
        """Restart the envs that are done. Unlike TorchRL's version, it computes only their rows."""
        if self.from_pixels:
            return super().maybe_reset(tensordict)
        done = tensordict.get("done", None)
        if done is not None and done.any():
            env_ids = done.nonzero()[:, 0]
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
        episodes, robots = self._episodes, self._robots
        action, targets = self._actions(action, self._morphology.joint_mask)
        previous = robots.state()
        diverged = robots.step(targets, self.frame_skip, active)
        self._divergences.add_(diverged)

        before, robot = dict(episodes), robots.state()
        robot.action = action
        fallen = self._compute_done(previous, robot).view(-1) | diverged
        reward = self._compute_reward(previous, action, robot).view(-1)
        reward = self.rewards.settle(reward, fallen, active)

        rng = Random(episodes["rng"])
        robot.command = self._commands.next(episodes["command"], rng)
        episodes.update(command=robot.command, last_action=action, ended=fallen, rng=rng.keys)
        self.observations.advance(robot, episodes)
        episodes.hold(before, active)
        robot.command, robot.action = episodes["command"], episodes["last_action"]

        outputs = self.observations.read(robot, episodes)
        outputs |= self._flags() | {"reward": reward.unsqueeze(1)}
        if self._report_rewards:
            outputs["reward_terms"] = self.reward_terms
        return outputs

    def _compute_reward(self, state: RobotState, action: Tensor, next_state: RobotState) -> Tensor:
        return self.rewards(next_state, self._episodes)

    def _compute_done(self, state: RobotState, next_state: RobotState) -> Tensor:
        return has_fallen(next_state)

    def _reset(
        self,
        tensordict: TensorDictBase | None = None,
        set_state: bool = False,
        state: TensorDictBase | None = None,
    ) -> TensorDictBase:
        """`reset(state=snapshot)` is `reset(snapshot, set_state=True)`, less its keys."""
        mask = self._read_mask(tensordict, "_reset")
        env_ids = self._all if mask is None else mask.nonzero()[:, 0]
        if set_state or state is not None:
            self._restore(env_ids, tensordict if state is None else state)
        elif len(env_ids):
            self._restart(env_ids)
        outputs = self._first_outputs(self._robots.state(), self._episodes)
        if mask is not None:
            outputs |= {key: flag & ~mask[:, None] for key, flag in self._flags().items()}
        return self._after_reset(outputs, env_ids)

    def _entries(self) -> Episodes:
        """The episodes, and a copy in every row of what belongs to the batch as a whole."""
        cursor = self._all.new_tensor([self._robots.pool.cursor])
        shared = {"pool_cursor": cursor, **self.observations.shared}
        return Episodes(self._episodes | {k: x.expand(self.num_envs) for k, x in shared.items()})

    def _restore(self, env_ids: Tensor, snapshot: TensorDictBase | None) -> None:
        given = read_snapshot(snapshot, self._entries(), env_ids)
        shared = {key: given.pop(key)[:1] for key in list(given) if key not in self._episodes}
        self._robots.check(env_ids, given)
        if len(env_ids) == self.num_envs:
            pool = self._robots.pool
            pool.cursor = int(shared.pop("pool_cursor", pool.cursor)) % len(pool.bodies)
            self.observations.shared.update(shared)
        if len(env_ids):
            self._restart(env_ids, given)

    def _restart(
        self, env_ids: Tensor, given: Mapping[str, Tensor] = {}
    ) -> tuple[RobotState, Episodes]:
        """Start new episodes, from `given` entries where there are any; return their rows."""
        rows, body = self._robots.start(env_ids, self.reset_noise_scale, given)
        rng = Random(rows["rng"])
        rows.update(command=self._commands.first(env_ids, rng), rng=rng.keys)
        rows.update(given)
        robot = self._robots.state_of(rows, body)
        rows.update(self._first_memory(robot, rows, env_ids) | dict(given))
        self._episodes.write(env_ids, rows)
        return robot, rows

    def _first_memory(self, robot: RobotState, rows: Episodes, ids: Tensor) -> dict[str, Tensor]:
        return self.rewards.start(robot) | self.observations.start(robot, rows["rng"], ids)

    def _set_seed(self, seed: int | None) -> None:
        if seed is not None:
            keys = seed_keys(checks.integer("seed", seed, 0), self.num_envs).to(self.device)
            self._episodes["rng"], self._robots.pool.cursor = keys, 0
            self.observations.seed(keys)

    def _model_of(self, env: int) -> mujoco.MjModel:
        """The nominal model: randomisation changes nothing that can be seen."""
        return self._robots.pool.model(int(self._episodes["body"][env]))

    def _first_outputs(self, robot: RobotState, rows: Episodes) -> dict[str, Any]:
        count = len(rows["ended"])
        outputs = self.observations.read(robot, rows)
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
