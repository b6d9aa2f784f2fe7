"""The processes that share a job, on `torch.distributed`. There may be just one."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from .config import differences, listed

T = TypeVar("T")


@dataclass(frozen=True)
class Ranks:
    """This process is number `index` of `count`, and number `local_index` on its machine."""

    index: int = 0
    count: int = 1
    local_index: int = 0

    @property
    def is_first(self) -> bool:
        return self.index == 0

    def seed(self, seed: int) -> int:
        """The first rank keeps `seed`. The others' are unrelated to it and to its neighbours."""
        if self.is_first:
            return seed
        return int(np.random.SeedSequence(seed, spawn_key=[self.index]).generate_state(1)[0])

    def device(self, name: str) -> str:
        """Among several ranks, "cuda" means the GPU of this rank's number on its machine."""
        if self.count > 1 and name.startswith("cuda:"):
            raise ValueError(f"device {name!r} would put every rank on one GPU; pass 'cuda'")
        return f"cuda:{self.local_index}" if self.count > 1 and name == "cuda" else name

    # ---- Every rank must make these calls, in the same order

    def ask(self, action: Callable[[], T], rank: int = 0) -> T:
        """Only `rank` runs `action`. All get its result, or its reason for refusing."""
        if self.count == 1:
            return action()
        outcome: list[Any] = [None, None]
        if self.index == rank:
            try:
                outcome[0] = action()
            except (ValueError, OSError) as error:
                outcome[1] = error
        _exchange(dist.broadcast_object_list, outcome, rank)
        result, refusal = outcome
        if refusal is not None:
            raise refusal
        return result

    def gather(self, value: T) -> list[T]:
        """Every rank's value, in their order."""
        values = [value] * self.count
        if self.count > 1:
            _exchange(dist.all_gather_object, values, value)
        return values

    def require_alike(self, settings: Any) -> None:
        """Refuse a dataclass that differs between ranks: each machine has its own command line."""
        first, *others = self.gather(settings)
        for rank, other in enumerate(others, start=1):
            if conflicts := differences(other, first):
                raise ValueError(f"rank {rank} has other settings: {listed(conflicts, 'rank 0')}")

    def stack(self, row: Tensor) -> Tensor:
        """Every rank's `row` (n,), as (count, n). Quicker than `gather`."""
        if self.count == 1:
            return row[None]
        rows = row.new_empty(self.count * len(row))
        _exchange(dist.all_gather_single, rows, row)
        return rows.view(self.count, -1)

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the ranks."""
        if self.count > 1:
            with _as_one(tensors) as flat:
                _exchange(dist.all_reduce, flat.div_(self.count))

    def copy_first(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by the first rank's."""
        if self.count > 1:
            with _as_one(tensors) as flat:
                _exchange(dist.broadcast, flat, 0)


ALONE = Ranks()


@contextlib.contextmanager
def launched_ranks(patience: timedelta = timedelta(minutes=10)) -> Iterator[Ranks]:
    """Join the processes that `torchrun` started with this one, if any.

    A rank that exits is noticed at once, and one that goes silent after `patience`.
    """
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ALONE
        return
    has_nccl = torch.cuda.is_available() and dist.is_nccl_available()
    backend = "cpu:gloo,cuda:nccl" if has_nccl else "gloo"
    with _polite_threads():
        _exchange(dist.init_process_group, backend, None, patience)
    try:
        yield Ranks(dist.get_rank(), dist.get_world_size(), dist.get_node_local_rank(0))
    finally:
        dist.destroy_process_group()


@contextlib.contextmanager
def _polite_threads() -> Iterator[None]:
    """Threads that start inside do not take a core from another when they wake.

    With a rank on every core, gloo's network thread would displace the thread whose lock it needs,
    then spin until the scheduler's next tick: milliseconds for a message of 0.2 ms.
    """
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(AttributeError, OSError):  # only Linux has it, and may forbid it
            before = os.sched_getscheduler(0), os.sched_getparam(0)
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
            stack.callback(os.sched_setscheduler, 0, *before)
        yield


def _exchange(collective: Callable[..., Any], *arguments: Any) -> None:
    try:
        collective(*arguments)
    except RuntimeError as error:
        raise ConnectionError(
            f"another rank has stopped or cannot be reached; the last checkpoint is kept ({error})"
        ) from None


@contextlib.contextmanager
def _as_one(tensors: Sequence[Tensor]) -> Iterator[Tensor]:
    """A flat copy, which is then written back: one message costs far less than many."""
    with torch.no_grad():
        flat = torch.cat([x.flatten() for x in tensors])
        yield flat
        for x, part in zip(tensors, flat.split([x.numel() for x in tensors]), strict=True):
            x.copy_(part.view_as(x))
