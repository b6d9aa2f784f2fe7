"""The batch of robots: which body each env simulates, how it starts, and how it is driven."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ..body import BodySpec
from ..body.hardware import NUM_JOINTS
from ..task.deviations import Deviations
from ..task.morphology import Morphology
from ..task.random import Random
from ..task.randomisation import Randomisation, Randomiser
from ..task.resets import starting_qpos
from ..task.state import RobotState
from .episodes import Episodes
from .pool import BodyPool
from .simulation import Simulation
from .snapshots import tidy_robot_state


class Robots:
    """Keeps the backend's models and `morphology` in line with the simulation's episodes."""

    def __init__(
        self,
        simulation: Simulation,
        bodies: Sequence[BodySpec],
        randomisation: Randomisation | None,
        dtype: torch.dtype,
    ) -> None:
        self._simulation, self._episodes, self._dtype = simulation, simulation.episodes, dtype
        count, device, episodes = simulation.num_envs, simulation.device, simulation.episodes
        self._randomiser = (
            None if randomisation is None else Randomiser(randomisation, dtype, device)
        )
        self.pool = BodyPool(bodies, simulation.backend, dtype)
        episodes["body"] = self.pool.deal(count)
        episodes["command"] = torch.zeros(count, 3, dtype=dtype, device=device)
        episodes["last_action"] = torch.zeros(count, NUM_JOINTS, dtype=dtype, device=device)
        episodes["rng"] = torch.zeros_like(episodes["body"])
        self.morphology = self.pool.morphology.select(episodes["body"]).with_envs_last()
        if self._randomiser:
            episodes.adopt(self._randomiser.start(self.morphology, Random(episodes["rng"])))
        self.pool.install(torch.arange(count, device=device), episodes["body"], None)

    def state(self) -> RobotState:
        """Of every env. It shares memory with the episodes."""
        return self.state_of(self._episodes, self.morphology)

    def state_of(self, rows: Episodes, body: Morphology) -> RobotState:
        qpos, qvel, torque = rows["qpos"], rows["qvel"], rows["actuator_force"]
        if qpos.dtype != self._dtype:
            qpos, qvel, torque = (x.to(self._dtype) for x in (qpos, qvel, torque))
        command, action, steps = rows["command"], rows["last_action"], rows["steps"]
        deviations = self._deviations(rows)
        return RobotState(qpos, qvel, torque, command, action, action, steps, body, deviations)

    def step(self, targets: Tensor, substeps: int, active: Tensor | None) -> Tensor:
        """Send the servos `targets` (N, 18) and simulate; return which envs diverged (N,)."""
        if self._randomiser:
            before = dict(self._episodes)
            targets = self._randomiser.disturb(self._episodes, targets)
            self._episodes.hold(before, active)
        return self._simulation.step(targets, substeps, active)

    def start(
        self, env_ids: Tensor, joint_noise: float, given: Mapping[str, Tensor]
    ) -> tuple[Episodes, Morphology]:
        """Install the next models of `env_ids`; return their first rows, with `given` entries."""
        episodes, pool = self._episodes, self.pool
        body = current = episodes["body"].index_select(0, env_ids)
        if "body" in given:
            body = given["body"]
        elif len(pool.bodies) > self._simulation.num_envs:
            body = pool.deal(len(env_ids))
        morphology = pool.morphology.select(body)

        rng = Random(episodes["rng"].index_select(0, env_ids))
        rows = episodes.zeros(len(env_ids))  # so nothing survives a reset by oversight
        rows["qpos"] = starting_qpos(morphology, rng, joint_noise).to(rows["qpos"].dtype)
        if self._randomiser:
            rows.update(self._randomiser.start(morphology, rng))
        rows.update(body=body, rng=rng.keys)
        rows.update(given)

        changed = not torch.equal(body, current)
        if changed:
            self.morphology.write(env_ids, morphology)
        if changed or self._randomiser:
            pool.install(env_ids, body, self._deviations(rows))
        return rows, morphology

    def check(self, env_ids: Tensor, given: Episodes) -> None:
        """Refuse or tidy what a snapshot gives for `env_ids`; by default they keep their bodies."""
        body = given.setdefault("body", self._episodes["body"].index_select(0, env_ids))
        if ((body < 0) | (body >= len(self.pool.bodies))).any():
            raise ValueError(f"body must index this env's pool: 0 to {len(self.pool.bodies) - 1}")
        tidy_robot_state(given, self.pool.morphology.joint_mask[body])
        if self._randomiser:
            self._randomiser.check(given)

    def _deviations(self, rows: Episodes) -> Deviations | None:
        return Deviations(*map(rows.__getitem__, Deviations._fields)) if self._randomiser else None
