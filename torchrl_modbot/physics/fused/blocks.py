"""Packs envs into blocks of WIDTH lanes, keeping equal leg counts together."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ...body.hardware import NUM_SLOTS
from .language.caching import entry_point
from .language.lanes import WIDTH
from .language.numbers import routine
from .language.records import size_of
from .layout import Model
from .transfer import Rows, Slots

# Envs are sorted only within tiles, so that a thread's rows stay together and in its cache.
_MAX_TILE_BLOCKS = 1024 // WIDTH


class Blocks(NamedTuple):
    """Place `p` is lane `p % WIDTH` of block `p // WIDTH`."""

    constants: Rows  # (blocks, size of Model, WIDTH)
    envs: NDArray[np.uint32]  # (N,): the env in each place
    places: NDArray[np.int64]  # (N,): the place of each env
    leg_counts: NDArray[np.uint8]  # (N,), by env
    slots: Slots  # by env
    tile: int  # envs


def aligned_zeros(*shape: int) -> Rows:
    """torch aligns to 64 bytes and NumPy does not; a lane vector must not straddle cache lines."""
    return torch.zeros(shape, dtype=torch.float32, device="cpu").numpy()


def empty_blocks(num_envs: int, threads: int) -> Blocks:
    count = math.ceil(num_envs / WIDTH)
    return Blocks(
        constants=aligned_zeros(count, size_of(Model), WIDTH),
        envs=np.arange(num_envs, dtype=np.uint32),
        places=np.arange(num_envs, dtype=np.int64),
        leg_counts=np.zeros(num_envs, np.uint8),
        slots=np.zeros((num_envs, NUM_SLOTS), np.uint8),
        tile=WIDTH * min(math.ceil(count / threads), _MAX_TILE_BLOCKS),
    )


@entry_point
def put(fields: tuple, env: int, constants: Rows, slots: NDArray[np.uint8]) -> None:
    """Give `env` a new body, and move it to the run of envs that have as many legs."""
    blocks = Blocks(*fields)
    envs, counts = blocks.envs, blocks.leg_counts
    counts[env] = len(slots)
    for leg in range(len(slots)):
        blocks.slots[env, leg] = slots[leg]

    # Leg counts fall along a tile. Crossing a run takes one move: its far end fills the gap.
    place = blocks.places[env]
    start = place - place % blocks.tile
    stop = min(start + blocks.tile, len(envs))
    for side in (-1, 1):
        while start <= place + side < stop:
            crossed = counts[envs[place + side]]
            if side * (np.int64(crossed) - len(slots)) <= 0:
                break
            end = place + side
            while start <= end + side < stop and counts[envs[end + side]] == crossed:
                end += side
            _fill(blocks, place, envs[end], blocks.constants[end // WIDTH, :, end % WIDTH])
            place = end
    _fill(blocks, place, env, constants)


@routine
def _fill(blocks: Blocks, place: int, env: int, constants: Rows) -> None:
    blocks.envs[place], blocks.places[env] = env, place
    for row in range(len(constants)):
        blocks.constants[place // WIDTH, row, place % WIDTH] = constants[row]
