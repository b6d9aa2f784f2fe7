"""The robots on show."""

import math
from collections.abc import Sequence
from pathlib import Path

from .. import checks
from ..body import BodySpec, find_body
from ..body.hardware import SUBSTEPS, TIMESTEP
from ..envs.modbot.env import ModBotEnv
from ..evaluation.walking import walk
from ..policies.policy import Policy
from ..runs.policy_file import load_policy
from ..task.commands import Command

Body = BodySpec | str | Path

MAX_BODIES = 64
FORWARD = (0.25, 0.0, 0.0)
STEP_SECONDS = TIMESTEP * SUBSTEPS


class Walkers:
    """Each body in an env of its own on C MuJoCo. One that falls starts again."""

    def __init__(
        self, bodies: Body | Sequence[Body], policy: Policy | None, command: Command
    ) -> None:
        listed = [bodies] if isinstance(bodies, Body) else bodies
        count = checks.integer("the number of bodies", len(listed), 1, MAX_BODIES)
        self.columns = math.ceil(math.sqrt(count))
        self.rows = math.ceil(count / self.columns)
        self._policy = load_policy() if policy is None else policy
        self.env = ModBotEnv(
            backend="mujoco",
            num_envs=count,
            bodies=[find_body(body) for body in listed],
            seed=0,
            command=command,
            observations=self._policy.observations,
            max_episode_steps=2**62,
        )
        self.restart()

    def restart(self) -> None:
        """From the next step on."""
        self._steps = walk(self.env, self._policy)

    def step(self) -> None:
        next(self._steps)

    def close(self) -> None:
        self.env.close()
