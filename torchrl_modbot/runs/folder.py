"""The files of one run. docs/training.md describes the format."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import filelock
from tensordict import TensorDict

from ..body import BodySpec
from ..policies.policy import Policy
from .metrics import MetricsFile
from .policy_file import POLICY_FILE, save_policy
from .storage import load_json, load_tensors, save_json, save_tensors

_LOCK = ".lock"
_PACKAGES = ("torchrl-modbot", "torch", "torchrl", "mujoco")


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.metrics = MetricsFile(self.path / "metrics.csv")
        self._settings = self.path / "run.json"
        self._bodies = self.path / "bodies.json"
        self._checkpoint = self.path / "checkpoint.safetensors"

    @property
    def holds_run(self) -> bool:
        return self._settings.exists()

    def require_vacant(self) -> None:
        """Refuse a folder in which a new run could overwrite something."""
        if self.holds_run:
            raise FileExistsError(
                f"{self.path} already holds a run: pass --resume to continue it, or another --out"
            )
        ours = {_LOCK, f"{self._settings.name}.partial"}
        if self.path.exists() and {file.name for file in self.path.iterdir()} - ours:
            raise FileExistsError(f"{self.path} is not empty: pass a new or empty folder as --out")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. The system releases the lock if the process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise FileExistsError(f"another process is training in {self.path}") from None
        with lock:
            yield

    def save_settings(self, config: Mapping[str, Any]) -> None:
        save_json(
            self._settings, {"config": config, "versions": {p: version(p) for p in _PACKAGES}}
        )

    def load_settings(self) -> dict[str, Any]:
        return load_json(self._settings)["config"]

    def save_bodies(self, bodies: Sequence[BodySpec]) -> None:
        save_json(self._bodies, {"bodies": [body.to_dict() for body in bodies]}, indent=None)

    def load_bodies(self) -> list[BodySpec] | None:
        if not self._bodies.exists():
            return None
        return [BodySpec.from_dict(body) for body in load_json(self._bodies)["bodies"]]

    def save_checkpoint(
        self, state: TensorDict, progress: Mapping[str, Any], policy: Policy
    ) -> None:
        save_tensors(self._checkpoint, state.flatten_keys("|").to_dict(), progress)
        save_policy(policy, self.path / POLICY_FILE)

    def load_checkpoint(self) -> tuple[TensorDict, dict[str, Any]] | None:
        if not self._checkpoint.exists():
            return None
        tensors, progress = load_tensors(self._checkpoint)
        return TensorDict(tensors).unflatten_keys("|"), progress

    def save_score(self, score: Mapping[str, Any]) -> None:
        save_json(self.path / "score.json", score)
