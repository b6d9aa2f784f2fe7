"""A run's share of torch's global random streams: the CPU's, and that of its device."""

import contextlib
from collections.abc import Iterator

import torch
from tensordict import TensorDictBase
from torch import Tensor


@contextlib.contextmanager
def seeded(device: torch.device, seed: int) -> Iterator[None]:
    """Seed the streams of this kind of device, and afterwards give the caller's back."""
    if device.type == "cpu":
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
        return
    module = torch.get_device_module(device)
    with torch.random.fork_rng(range(module.device_count()), device_type=device.type):
        module.manual_seed_all(seed)
        yield


def stream_states(device: torch.device) -> dict[str, Tensor]:
    states = {"rng": torch.get_rng_state()}
    if device.type != "cpu":
        states["device_rng"] = torch.get_device_module(device).get_rng_state(device)
    return states


def restore_streams(states: TensorDictBase, device: torch.device) -> None:
    torch.set_rng_state(states["rng"])
    if "device_rng" in states:
        torch.get_device_module(device).set_rng_state(states["device_rng"], device)
