"""What a stored run's settings mean, and whether it can go on with those that are given."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...body import BodySpec
from ...runs.folder import RunFolder
from ..config import TrainConfig, differences, listed

# A run stores every setting, so a changed default does not reach it. A setting that is added later
# goes here by its dotted name, with the value that trains as earlier releases did.
ADDED_SETTINGS: dict[str, Any] = {"sac.action_penalty": 0.0, "sac.weight_decay": 0.0}


def stored_config(out: str | Path) -> TrainConfig:
    """The settings of an existing run. None of them is taken from today's defaults."""
    folder = RunFolder(out)
    if not folder.holds_run:
        raise FileNotFoundError(f"{folder.path} holds no run to resume; leave out --resume")
    settings = folder.load_settings()
    try:
        return TrainConfig.from_dict(_completed(settings, TrainConfig()))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"the run in {folder.path} is damaged, or from a newer release: {error}"
        ) from None


def _completed(stored: Mapping[str, Any], like: Any, prefix: str = "") -> dict[str, Any]:
    values = dict(stored)
    for name, default in vars(like).items():
        if name not in values:
            if prefix + name not in ADDED_SETTINGS:
                raise ValueError(f"it lacks the setting {prefix}{name}")
            values[name] = ADDED_SETTINGS[prefix + name]
        elif dataclasses.is_dataclass(default):
            values[name] = _completed(values[name], default, f"{prefix}{name}.")
    return values


def check_resumable(
    folder: RunFolder,
    config: TrainConfig | None,
    bodies: Sequence[BodySpec] | None,
    env_options: Mapping[str, Any],
    ranks: int,
) -> TrainConfig:
    """The run's own settings, with the `steps` of `config`.

    Settings that the run never reads may differ, as when another algorithm's defaults have changed.
    """
    stored = stored_config(folder.path)
    folder.require_checkpoint_if_trained()
    config = config or stored
    conflicts = {
        name: values
        for name, values in differences(config, stored).items()
        if name != "steps" and not stored.why_unused(name)
    }
    if described(env_options) != folder.load_env_options():
        conflicts["env_options"] = described(env_options), folder.load_env_options()
    if bodies is not None and list(bodies) != folder.load_bodies():
        conflicts["bodies"] = "another pool", "its own"
    if ranks != folder.load_ranks():
        conflicts["the number of ranks"] = ranks, folder.load_ranks()
    if conflicts:
        raise ValueError(
            f"cannot resume {folder.path} with other settings: {listed(conflicts, 'the run')}"
        )
    return dataclasses.replace(stored, steps=config.steps)


def described(env_options: Mapping[str, Any]) -> Any:
    """As plain data, with code reduced to its name."""

    def plain(value: Any) -> Any:
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return vars(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        return getattr(value, "__name__", type(value).__name__)

    return json.loads(json.dumps(env_options, default=plain))
