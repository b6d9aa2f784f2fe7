"""One key of the output: its terms, their check for NaN, and how they are joined."""

import dataclasses
import warnings
from typing import Any, get_args

import torch
from torch import Tensor

from .. import checks
from ..task.memory import Memory
from ..task.random import Random
from .config import NanPolicy, ObservationGroupCfg, ObservationTermCfg
from .pipeline import TermPipeline

_LISTED_ENVS = 10


class Group:
    """`example` is a source of len(like) rows; `like` also gives the dtype and the device."""

    def __init__(
        self, name: str, cfg: ObservationGroupCfg, example: Any, like: Tensor, shared: Memory
    ) -> None:
        self.name, self.cfg = name, cfg
        checks.one_of(f"nan_policy of {self._where()}:", cfg.nan_policy, get_args(NanPolicy))
        self._guarded = cfg.nan_policy != "disabled"
        self.terms: dict[str, TermPipeline] = {}
        for term, term_cfg in cfg.terms.items():
            if term_cfg is None:
                continue
            try:
                key, term_cfg = f"observations/{name}/{check_name(term)}", self._override(term_cfg)
                self.terms[term] = TermPipeline(key, term_cfg, example, like, shared, self._guarded)
            except (ValueError, TypeError) as error:
                raise ValueError(f"{self._where(term)}: {error}") from error
        self.recorded = {key: term for key, term in self.terms.items() if term.recorded}
        self.axis = self._joining_axis() if cfg.concatenate_terms and self.terms else None
        """Among one env's axes; None if the terms stay apart."""

    def record(self, source: Any, memory: Memory, rng: Random, env_ids: Tensor | None) -> None:
        """Take one step's values. Row i is env `env_ids[i]`, or env i."""
        values = {name: term.measure(source, memory, rng) for name, term in self.recorded.items()}
        if self._guarded:  # before clipping, which would hide an Inf, and before any buffer
            values = self._guard(values, env_ids)
        for name, term in self.recorded.items():
            term.record(values[name], source, memory, rng)

    def read(self, source: Any, memory: Memory) -> Tensor | dict[str, Tensor]:
        values = [term.read(source, memory) for term in self.terms.values()]
        if self.axis is None:
            return {name: x.clone() for name, x in zip(self.terms, values, strict=True)}
        return torch.cat(values, dim=self.axis + 1)

    def slices(self) -> dict[str, slice]:
        """Where each term lies along the joining axis."""
        if self.axis is None:
            raise ValueError(f"{self._where()} is not concatenated: each term has its own key")
        slices, start = {}, 0
        for name, term in self.terms.items():
            slices[name] = slice(start, start := start + term.shape[self.axis])
        return slices

    def _override(self, term: ObservationTermCfg) -> ObservationTermCfg:
        if not isinstance(term, ObservationTermCfg):
            raise ValueError(f"expected an ObservationTermCfg or None, got {term!r}")
        if not self.cfg.enable_corruption:
            term = dataclasses.replace(term, noise=None)
        if self.cfg.history_length is None:
            return term
        length, flatten = self.cfg.history_length, self.cfg.flatten_history_dim
        return dataclasses.replace(term, history_length=length, flatten_history_dim=flatten)

    def _joining_axis(self) -> int:
        first, shape = next((name, term.shape) for name, term in self.terms.items())
        rank = len(shape)
        name = f"concatenate_dim of {self._where(first)}, whose shape is {shape},"
        axis = checks.integer(name, self.cfg.concatenate_dim, -rank, rank - 1) % rank
        for name, term in self.terms.items():
            other = term.shape
            if len(other) != rank or any(other[i] != shape[i] for i in range(rank) if i != axis):
                raise ValueError(
                    f"{self._where(name)}: its shape {other} cannot be concatenated with the "
                    f"{shape} of {first!r} along axis {self.cfg.concatenate_dim}; make them "
                    "agree, or set concatenate_terms=False"
                )
        return axis

    def _guard(self, values: dict[str, Tensor], env_ids: Tensor | None) -> dict[str, Tensor]:
        if self.cfg.nan_policy != "sanitize":
            # A sum is finite only if every element is, and costs far less than `isfinite`.
            finite = torch.stack([value.sum() for value in values.values()]).isfinite()
            if not self.cfg.nan_check_per_term and finite.all():
                return values
            for name, is_finite in zip(values, finite, strict=True):
                if not is_finite:
                    self._report(name, values[name], env_ids)
        return {name: value.nan_to_num(0, 0, 0) for name, value in values.items()}

    def _report(self, term: str, value: Tensor, env_ids: Tensor | None) -> None:
        rows = (~value.isfinite()).flatten(1).any(1).nonzero()[:, 0]
        envs = (rows if env_ids is None else env_ids[rows]).tolist()
        if not envs:  # only the sum overflowed
            return
        more = f" and {len(envs) - _LISTED_ENVS} more" if len(envs) > _LISTED_ENVS else ""
        message = f"{self._where(term)}: NaN or Inf in envs {envs[:_LISTED_ENVS]}{more}"
        if self.cfg.nan_policy == "error":
            raise ValueError(message)
        warnings.warn(f"{message}; set to zero", RuntimeWarning, stacklevel=2)

    def _where(self, term: str | None = None) -> str:
        return f"observation group {self.name!r}" + ("" if term is None else f", term {term!r}")


def check_name(name: Any) -> str:
    """Names become keys of TensorDicts, and parts of the keys of a snapshot."""
    if not isinstance(name, str) or not name or "/" in name:
        raise ValueError(f"a group's or a term's name must be text without '/', got {name!r}")
    return name
