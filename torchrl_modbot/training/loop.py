"""The loop that every algorithm shares: collect, learn, log, and now and then checkpoint."""

import time
from collections.abc import Sequence

import torch
from tensordict import TensorDict, TensorDictBase
from torchrl.checkpoint import StopOnSignal

from ..envs.modbot import ModBotEnv
from ..runs.folder import RunFolder
from ..task.rewards import velocity_error, yaw_error
from .learner import Learner
from .progress import Report


class Training:
    """A run in progress, which starts from the folder's checkpoint if there is one."""

    def __init__(self, folder: RunFolder, env: ModBotEnv, learner: Learner) -> None:
        self._folder, self._env, self._learner = folder, env, learner
        self.batch_steps = env.num_envs * learner.horizon
        self.iteration, self.seconds = 0, 0.0
        self._visited = torch.zeros(len(env.bodies), dtype=torch.bool, device=env.device)
        self._collector = learner.collector()
        checkpoint = folder.load_checkpoint()
        if checkpoint is None:
            self._collector.reset(state=self._staggered_start())
        else:
            state, progress = checkpoint
            learner.restore(state["learner"])
            self._collector.reset(state=state["env"])
            self._visited.copy_(state["visited"])
            torch.set_rng_state(state["rng"])
            self.iteration, self.seconds = progress["iteration"], progress["seconds"]
        folder.metrics.rewind(self.iteration)

    @property
    def steps(self) -> int:
        return self.iteration * self.batch_steps

    def run(self, iterations: int, checkpoint_seconds: float, reports: Sequence[Report]) -> None:
        """Train until `iterations` are done in all. Ctrl-C or SIGTERM saves, then interrupts."""
        batches, saved_at = iter(self._collector), self.seconds
        with StopOnSignal() as stop:
            while self.iteration < iterations and not stop.requested:
                start = time.perf_counter()
                batch = next(batches)
                losses = self._learner.update(batch, self.iteration)
                self._require_finite_weights()
                elapsed = time.perf_counter() - start
                self.iteration, self.seconds = self.iteration + 1, self.seconds + elapsed

                row = {"steps": self.steps, "seconds": self.seconds}
                row |= {
                    "steps_per_second": self.batch_steps / elapsed,
                    **self._measure(batch),
                    **losses,
                }
                for report in (self._folder.metrics.append, *reports):
                    report(row)
                if self.seconds - saved_at >= checkpoint_seconds:
                    self._save()
                    saved_at = self.seconds
            self._save()
        if stop.requested:
            raise KeyboardInterrupt(f"stopped at {self.steps:,} steps; --resume goes on from there")

    def _staggered_start(self) -> TensorDictBase:
        """Spread the time limits, so that each batch holds episodes of every age."""
        self._env.set_seed(int(torch.randint(2**62, ())))  # also rewinds the pool
        self._env.reset()
        state = self._env.get_state()
        state["steps"] = torch.randint_like(state["steps"], self._env.max_episode_steps)
        return state

    def _measure(self, batch: TensorDictBase) -> dict[str, float]:
        """Of the exploring policy: reward and falls over the batch, the rest at its last step."""
        env, robot = self._env, self._env.robot
        self._visited[env.get_state()["body"]] = True
        return {
            "reward": batch["next", "reward"].mean().item(),
            "velocity_error": velocity_error(robot).norm(dim=1).mean().item(),
            "yaw_error": yaw_error(robot).abs().mean().item(),
            "falls": int(batch["next", "terminated"].sum()),
            "divergences": int(env.divergences.sum()),
            "bodies_visited": int(self._visited.sum()),
            **{f"reward/{name}": x.mean().item() for name, x in env.reward_terms.items()},
        }

    def _require_finite_weights(self) -> None:
        if (
            not torch.stack([x.detach().sum() for x in self._learner.modules.parameters()])
            .isfinite()
            .all()
        ):
            raise FloatingPointError(
                f"the networks' weights became NaN or infinite after {self.steps:,} steps; "
                f"{self._folder.path} keeps the last good checkpoint, if there was one"
            )

    def _save(self) -> None:
        state = TensorDict(
            learner=self._learner.state(),
            env=self._env.get_state(),
            visited=self._visited,
            rng=torch.get_rng_state(),
        )
        progress = {"iteration": self.iteration, "seconds": self.seconds}
        self._folder.save_checkpoint(state, progress, self._learner.policy)
