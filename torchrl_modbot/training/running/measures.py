"""What the log says about the envs, and how the ranks' rows become one."""

from collections.abc import Mapping

import torch
from tensordict import TensorDict, TensorDictBase

from ...envs.modbot.env import ModBotEnv
from ...task.rewards import velocity_error, yaw_error
from ..ranks import Ranks


class Measures:
    """Of the exploring policy: reward and falls over the batch, the rest at its last step."""

    def __init__(self, env: ModBotEnv) -> None:
        self._env = env
        self._visited = torch.zeros(len(env.bodies), dtype=torch.bool, device=env.device)
        self._earlier = {"divergences": 0, "unsolved": 0}  # before the run was resumed

    def __call__(self, batch: TensorDictBase) -> dict[str, float]:
        env, robot = self._env, self._env.robot
        self._visited[env.get_state()["body"]] = True
        return {
            "reward": batch["next", "reward"].mean().item(),
            "velocity_error": velocity_error(robot).norm(dim=1).mean().item(),
            "yaw_error": yaw_error(robot).abs().mean().item(),
            "falls": int(batch["next", "terminated"].sum()),
            **self._faults(),
            "bodies_visited": int(self._visited.sum()),
            **{f"reward/{name}": x.mean().item() for name, x in env.reward_terms.items()},
        }

    def state(self) -> TensorDict:
        return TensorDict(visited=self._visited, **self._faults())

    def restore(self, state: TensorDictBase) -> None:
        self._visited.copy_(state["visited"])
        self._earlier = {name: int(state.get(name, 0)) for name in self._earlier}

    def _faults(self) -> dict[str, int]:
        """Over the whole run, of those that the backend counts."""
        counts = {name: getattr(self._env, name) for name in self._earlier}
        return {k: self._earlier[k] + int(x.sum()) for k, x in counts.items() if x is not None}


def combined(row: Mapping[str, float], ranks: Ranks) -> dict[str, float]:
    """The sum over the ranks of each integer, and the mean of the rest."""
    totals = ranks.stack(torch.tensor(list(row.values()), dtype=torch.float64)).sum(0).tolist()
    return {
        name: int(total) if isinstance(own, int) else total / ranks.count
        for (name, own), total in zip(row.items(), totals, strict=True)
    }
