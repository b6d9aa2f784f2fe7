"""The loop that every algorithm shares: collect, learn, log, and now and then checkpoint."""

import time
from collections.abc import Sequence

import torch
from tensordict import TensorDict, TensorDictBase
from torchrl.checkpoint import StopOnSignal

from ...envs.modbot.env import ModBotEnv
from ...runs.folder import RunFolder
from ..learning.learner import Learner
from .measures import Measures, combined
from .progress import Report
from .streams import restore_streams, stream_states


class Training:
    """A run in progress, which starts from the folder's checkpoint if there is one.

    Each of the learner's ranks has one, with its own env. Only the first touches the folder.
    `pool` is the number of bodies that they share.
    """

    def __init__(self, folder: RunFolder, env: ModBotEnv, learner: Learner, pool: int) -> None:
        self._folder, self._env, self._learner, self._pool = folder, env, learner, pool
        self._ranks = ranks = learner.ranks
        self.batch_steps = ranks.count * env.num_envs * learner.horizon
        self.iteration, self.seconds = 0, 0.0
        self._measures = Measures(env)
        self._collector = learner.collector()
        checkpoint = ranks.ask(folder.load_checkpoint)
        if checkpoint is None:
            self._collector.reset(state=self._staggered_start())
        else:
            with folder.reading_checkpoint():
                self._restore(*checkpoint)
        ranks.ask(lambda: folder.metrics.rewind(self.steps))

    @property
    def steps(self) -> int:
        return self.iteration * self.batch_steps

    def run(self, iterations: int, checkpoint_seconds: float, reports: Sequence[Report]) -> None:
        """Train until `iterations` are done in all. Ctrl-C or SIGTERM saves, then interrupts."""
        batches, saved_at, stopping = iter(self._collector), self.seconds, False
        with StopOnSignal() as stop:
            while self.iteration < iterations and not stopping:
                start = time.perf_counter()
                batch = next(batches)
                losses = self._learner.update(batch, self.iteration)
                self._require_finite_weights()
                row = self._measures(batch) | losses

                # The ranks decide from shared numbers, so that all save and stop together.
                row |= {"elapsed": time.perf_counter() - start, "signals": int(stop.requested)}
                row = combined(row, self._ranks)
                elapsed, stopping = row.pop("elapsed"), row.pop("signals") > 0
                self.iteration, self.seconds = self.iteration + 1, self.seconds + elapsed
                # Ranks that outnumber the bodies have some in common.
                row["bodies_visited"] = min(row["bodies_visited"], self._pool)
                speed = self.batch_steps / elapsed
                clock = {"steps": self.steps, "seconds": self.seconds, "steps_per_second": speed}
                for report in reports:
                    report(clock | row)
                if self.seconds - saved_at >= checkpoint_seconds:
                    self._save()
                    saved_at = self.seconds
            self._save()
        if any(self._ranks.gather(stop.requested)):
            raise KeyboardInterrupt(f"stopped at {self.steps:,} steps; --resume goes on from there")

    def _staggered_start(self) -> TensorDictBase:
        """Spread the time limits, so that each batch holds episodes of every age."""
        self._env.set_seed(int(torch.randint(2**62, ())))  # also rewinds the pool
        self._env.reset()
        state = self._env.get_state()
        state["steps"] = torch.randint_like(state["steps"], self._env.max_episode_steps)
        return state

    def _require_finite_weights(self) -> None:
        modules = self._learner.modules
        sums = [x.detach().sum() for x in (*modules.parameters(), *modules.buffers())]
        if not torch.stack(sums).isfinite().all():
            raise FloatingPointError(
                f"the networks' weights became NaN or infinite after {self.steps:,} steps; "
                f"{self._folder.path} keeps the last good checkpoint, if there was one"
            )

    def _save(self) -> None:
        """The first rank's own state is at the top of the checkpoint, the others' in "ranks"."""
        own = self._measures.state().update(stream_states(self._env.device))
        own["env"] = self._env.get_state()
        state, *others = self._ranks.gather(own.cpu().to_dict())
        state["ranks"] = {str(rank): x for rank, x in enumerate(others, start=1)}
        state["learner"] = self._learner.state()
        progress = {"iteration": self.iteration, "seconds": self.seconds}
        self._ranks.ask(
            lambda: self._folder.save_checkpoint(TensorDict(state), progress, self._learner.policy)
        )

    def _restore(self, state: TensorDictBase, progress: dict[str, float]) -> None:
        self._learner.restore(state["learner"])
        own = state if self._ranks.is_first else state["ranks", str(self._ranks.index)]
        self._collector.reset(state=own["env"])
        self._measures.restore(own)
        restore_streams(own, self._env.device)
        self.iteration, self.seconds = int(progress["iteration"]), progress["seconds"]
