"""All that lies between one robot's sensors and its servos, as a single stateless module."""

import dataclasses

import torch
from torch import Tensor, nn

from ..body import BodySpec
from ..body.hardware import NUM_JOINTS
from ..observations import GroupLayout
from ..observations.group import Group
from ..policies.policy import Policy
from ..task.actions import ServoActions
from ..task.morphology import Morphology
from ..task.state import GAIT_PERIOD, RobotState

INPUTS = ("gravity", "gyro", "command", "joint_pos", "joint_vel", "state")
OUTPUTS = ("joint_targets", "next_state")
# The observation terms that follow from the inputs and the body.
AVAILABLE = (
    *INPUTS[:-1],
    *("last_action", "gait_clock", "morphology", "joint_mask", "leg_description", "plate_mass"),
)


class Controller(nn.Module):
    """INPUTS to OUTPUTS, each (N, width), over the body's own joints.

    The state is [clock, last action (18), older frames]. The clock is 0 at the start and then goes
    round from 1 to GAIT_PERIOD, so it neither returns to 0 nor outgrows a float32.
    """

    def __init__(self, policy: Policy, body: BodySpec) -> None:
        super().__init__()
        _check_sensors(policy.layout)
        cpu = torch.device("cpu")
        self.policy = policy
        self._body = Morphology.of([body], torch.float32, cpu)
        self._actions = ServoActions(torch.float32, cpu)
        self.joints = self._body.joint_mask[0].nonzero()[:, 0]
        """The body's joints, among a batch's 18."""
        self._sources = (self._body.joint_mask[0].cumsum(0).long() - 1).clamp(min=0)
        self._first, self._order, self._kept = _history_columns(policy.layout)
        self.widths = (3, 3, 3, *[len(self.joints)] * 2, 1 + NUM_JOINTS + len(self._kept))
        """Of the INPUTS."""

        # The env's own terms, clipping and scaling, for the newest frame alone.
        newest = GroupLayout(tuple(dataclasses.replace(t, frames=1) for t in policy.layout.terms))
        example = self._robot(*(torch.zeros(1, width) for width in self.widths))
        self._frame = Group("observation", newest.to_config(), example, example.qpos, {})

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        clock, older = inputs[-1][:, :1], inputs[-1][:, 1 + NUM_JOINTS :]
        observation = self._frame.read(self._robot(*inputs), {})
        assert isinstance(observation, Tensor)
        history = []
        if len(self._kept):
            older = torch.where(clock > 0, older, observation.index_select(1, self._first))
            observation = torch.cat([older, observation], dim=1).index_select(1, self._order)
            history = [observation.index_select(1, self._kept)]
        action, targets = self._actions(self.policy.act(observation), self._body.joint_mask)
        state = torch.cat([clock % GAIT_PERIOD + 1, action, *history], dim=1)
        return targets.index_select(1, self.joints), state

    def _robot(self, *inputs: Tensor) -> RobotState:
        """What the terms read. All that a robot cannot sense is zero."""
        gravity, gyro, command, joint_pos, joint_vel, state = inputs
        body = Morphology(*(x.expand(state.shape[0], *x.shape[1:]) for x in self._body))
        position, velocity = (
            x.index_select(1, self._sources) * body.joint_mask for x in (joint_pos, joint_vel)
        )
        action = state[:, 1 : 1 + NUM_JOINTS]
        qpos, qvel = nn.functional.pad(position, (7, 0)), nn.functional.pad(velocity, (6, 0))
        torque = torch.zeros_like(action)
        robot = RobotState(qpos, qvel, torque, command, action, action, state[:, 0], body)
        robot.gravity_b, robot.angular_velocity_b = gravity, gyro
        return robot


def _check_sensors(layout: GroupLayout) -> None:
    if missing := [term.name for term in layout.terms if term.source not in AVAILABLE]:
        raise ValueError(
            f"this policy observes {', '.join(missing)}, which a robot cannot sense with an IMU "
            f"and joint encoders; train one that observes only {', '.join(AVAILABLE)}"
        )


def _history_columns(layout: GroupLayout) -> tuple[Tensor, Tensor, Tensor]:
    """Three lists of columns.

    They pick the older frames of a first step from its newest frame; the observation from
    [older frames, newest frame]; and the next step's older frames from the observation.
    """
    terms = [columns for _, columns in layout.columns()]
    older = torch.cat([columns[:-1].flatten() for columns in terms])
    newest = torch.cat([columns[-1] for columns in terms])
    repeated = torch.cat([columns[-1].repeat(len(columns) - 1) for columns in terms])
    kept = torch.cat([columns[1:].flatten() for columns in terms])
    return torch.searchsorted(newest, repeated), torch.cat([older, newest]).argsort(), kept
