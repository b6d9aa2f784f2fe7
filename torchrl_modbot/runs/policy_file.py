"""A policy as one self-describing safetensors file."""

import dataclasses
from pathlib import Path

import torch

from ..body.hardware import NUM_SLOTS
from ..observations import GroupLayout
from ..policies.config import NetworkConfig
from ..policies.policy import Policy
from .storage import load_tensors, save_tensors

POLICY_FILE = "policy.safetensors"
SHIPPED = ("generalist", "sim2real")
_SHIPPED_FOLDER = Path(__file__).parents[1] / "assets" / "policies"


def save_policy(policy: Policy, path: str | Path) -> None:
    header = {"network": dataclasses.asdict(policy.config), "observation": policy.layout.to_json()}
    save_tensors(Path(path), policy.state_dict(), header)


def load_policy(run: str | Path | None = None, device: torch.device | str = "cpu") -> Policy:
    """Load the deterministic policy of a run folder or a policy file.

    By default, the shipped generalist. The shipped policies also go by the names in `SHIPPED`.
    """
    path = Path("generalist" if run is None else run)
    if run is None or (run in SHIPPED and not (path / POLICY_FILE).exists()):
        path = _SHIPPED_FOLDER / f"{path}.safetensors"
    file = path / POLICY_FILE if path.is_dir() else path
    if not file.is_file():
        raise FileNotFoundError(f"{path} is neither a run with a {POLICY_FILE} nor a policy file")
    weights, header = load_tensors(file)
    try:
        layout = GroupLayout.from_json(header["observation"])
        network = NetworkConfig(**header["network"])
        if _fewest_weights(layout, network) > sum(x.numel() for x in weights.values()):
            raise ValueError("it describes a larger network than it has weights for")
        with torch.random.fork_rng(devices=[]):  # loading must not move the user's random stream
            policy = Policy(layout, network)
        policy.load_state_dict(weights)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{file} does not hold a policy: {error!r}") from None
    return policy.to(device).eval().requires_grad_(False)


def _fewest_weights(layout: GroupLayout, network: NetworkConfig) -> int:
    """Of any kind of network, so that a small file cannot ask for gigabytes."""
    return network.width * (layout.size // NUM_SLOTS + network.width * (network.depth - 1))
