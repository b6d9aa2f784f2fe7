"""These tests need a GPU. `test_pretend_gpu.py` runs them without one, in another process."""

import os

import pretend_gpu
import pytest
import torch

from torchrl_modbot.physics.fused import backend
from torchrl_modbot.physics.fused.cpu import CpuBatch

IS_PRETEND = "MODBOT_PRETEND_GPU" in os.environ
if IS_PRETEND:
    pretend_gpu.install()


class PretendBatch(CpuBatch):
    """The CPU kernel, on the pretend device's memory."""

    def step(self, old, ctrl, active, unsolved, substeps):
        *old, ctrl, active, unsolved = map(pretend_gpu.on_host, (*old, ctrl, active, unsolved))
        new, diverged = super().step(old, ctrl, active, unsolved, substeps)
        return list(map(pretend_gpu.on_device, new)), pretend_gpu.on_device(diverged)


class HostGenerator(torch.Generator):
    """The pretend device has no generators of its own, and takes the CPU's."""

    def __new__(cls, device="cpu"):
        return super().__new__(cls)


def make_batch(num_envs, device, threads):
    return (CpuBatch if device.type == "cpu" else PretendBatch)(num_envs, threads)


@pytest.fixture
def device(monkeypatch):
    """The last GPU, which is not the current one if there are several."""
    if IS_PRETEND:
        monkeypatch.setattr(backend, "_make_batch", make_batch)
        monkeypatch.setattr(torch, "Generator", HostGenerator)
        return torch.device("pretend", 0)
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    return torch.device("cuda", torch.cuda.device_count() - 1)
