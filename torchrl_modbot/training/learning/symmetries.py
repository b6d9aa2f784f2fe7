"""Decides whether a run uses mirror augmentation, and on which weights."""

import dataclasses

from ...body.hardware import NUM_SLOTS
from ...envs.modbot.env import ModBotEnv
from ...envs.views.legs import STATE_GROUPS
from ...observations import GroupLayout
from ...policies.networks import MLP, Network
from ...policies.policy import Policy
from .mirror import ACTIONS, VALUE, Symmetry


def start_symmetries(
    env: ModBotEnv, policy: Policy, actor: Network, critic: Network, mirror: bool | None
) -> list[Symmetry]:
    """`actor` is the trained copy of the policy's network, or of its leg controller."""
    if mirror is False:
        return []
    seen = tuple(term for key in STATE_GROUPS for term in env.observations.layout(key).terms)
    inputs, outputs = policy.layout, ACTIONS
    if policy.config.kind == "local":
        actor = next(module for module in actor.modules() if isinstance(module, MLP))
        inputs, outputs = _of_one_leg(inputs), _of_one_leg(outputs)
    try:
        if mirror is None and not env.rewards.built_in:
            raise ValueError("a user's own reward may favour one side")
        symmetries = [Symmetry(actor, inputs, outputs), Symmetry(critic, GroupLayout(seen), VALUE)]
    except ValueError as error:
        if mirror:
            raise ValueError(f"cannot use mirror augmentation: {error}") from None
        return []
    for symmetry in symmetries:
        symmetry.start()
    return symmetries


def _of_one_leg(layout: GroupLayout) -> GroupLayout:
    """The terms of a row of `leg_columns`."""
    own = [
        dataclasses.replace(term, width=term.width // NUM_SLOTS, per_slot=False)
        for term in layout.terms
        if term.per_slot
    ]
    return GroupLayout((*own, *(term for term in layout.terms if not term.per_slot)))
