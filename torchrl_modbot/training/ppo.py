"""PPO for a policy that drives the whole robot."""

import copy

from tensordict import TensorDictBase
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import Tensor

from ..body.hardware import JOINT_NAMES
from ..envs.modbot import ModBotEnv
from ..observations import GroupLayout
from ..policies.policy import Policy
from ..task import RewardTerm
from .config import PPOConfig
from .heads import Gaussian
from .mirror import ACTIONS, VALUE, Symmetry
from .on_policy import OnPolicy

_CRITIC_KEYS = ("observation", "privileged")


class PPO(OnPolicy):
    """The critic also sees the group "privileged"; "joint_mask" keeps empty slots out."""

    def __init__(self, env: ModBotEnv, policy: Policy, config: PPOConfig) -> None:
        actor = copy.deepcopy(policy.network).requires_grad_()
        head = Gaussian(actor, len(JOINT_NAMES), config.initial_std)
        super().__init__(env, config, head, policy.network, "joint_mask", _CRITIC_KEYS)
        self.policy = policy
        self.explorer = TensorDictSequential(
            TensorDictModule(self._actor_features, ["observation"], ["features"]),
            self._stochastic,
            selected_out_keys=["features", "action", "action_log_prob"],
        )
        self._symmetries = self._find_symmetries(env)
        for symmetry in self._symmetries:
            symmetry.start()

    def _find_symmetries(self, env: ModBotEnv) -> list[Symmetry]:
        if self.config.mirror is False:
            return []
        seen = tuple(term for key in _CRITIC_KEYS for term in env.observations.layout(key).terms)
        try:
            if self.config.mirror is None and any(map(_is_users_own, env.rewards.terms.values())):
                raise ValueError("a user's own reward may favour one side")
            return [
                Symmetry(self._actor, self.policy.layout, ACTIONS),
                Symmetry(self._critic, GroupLayout(seen), VALUE),
            ]
        except ValueError as error:
            if self.config.mirror:
                raise ValueError(f"cannot use mirror augmentation: {error}") from None
            return []

    def _observe(self, steps: TensorDictBase) -> None:
        super()._observe(steps)
        for symmetry in self._symmetries:
            symmetry.restore()

    def _actor_inputs(self, steps: TensorDictBase) -> Tensor:
        return steps["observation"]


def _is_users_own(term: RewardTerm) -> bool:
    return not getattr(term.func, "__module__", "").startswith("torchrl_modbot.")
