"""`check_body` and its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from ...body import BodySpec, find_body
from ...body.hardware import JOINT_NAMES, NUM_SLOTS
from ...evaluation.report import REPEATS
from ...evaluation.scores import Scores, score, stand_still
from ...policies.policy import Policy
from ...runs.policy_file import load_policy
from .clearance import REACH, Clearance, leg_clearance
from .ranges import untrained_values
from .standing import Standing, stand

# Past these, a figure earns a note.
_LOW_STABILITY = 0.02  # m
_LOW_TORQUE_MARGIN = 0.5
_LOW_CLEARANCE = 0.005  # m
_POOR_TRACKING = 0.5  # of the velocity error of standing still


@dataclass(frozen=True)
class BodyCheck:
    """What `check_body` found. `str` gives the report that `modbot check` prints."""

    body: BodySpec
    standing: Standing
    standing_clearance: Clearance
    walking_clearance: Clearance
    scores: Scores
    still_scores: Scores  # of standing still, under the same commands
    untrained: Sequence[str]  # the values outside the training ranges

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def failures(self) -> list[str]:
        found = [f"it cannot stand: {self.standing.problem}"] if self.standing.problem else []
        gaps = {"standing": self.standing_clearance, "walking": self.walking_clearance}
        return found + [
            f"{self._legs(near)} hit each other {when}, by {-1000 * near.gap:.1f} mm"
            for when, near in gaps.items()
            if near.gap < 0
        ]

    @property
    def notes(self) -> list[str]:
        rest, near, scores = self.standing, self.walking_clearance, self.scores
        at_rest = {
            "it is close to tipping": rest.stability_margin < _LOW_STABILITY,
            f"servo {rest.loaded_joint} has little torque left for walking": rest.torque_margin
            < _LOW_TORQUE_MARGIN,
            f"it stands with {rest.lifted_feet} of its feet off the floor": rest.lifted_feet > 0,
        }
        error, still = scores.velocity_error[0], self.still_scores.velocity_error[0]
        walking = {
            f"{self._legs(near)} nearly touch walking": 0 <= near.gap < _LOW_CLEARANCE,
            "it falls when it walks": scores.fallen[0] > 0,
            "the policy tracks poorly on it": error > _POOR_TRACKING * still,
        }
        found = walking if rest.problem else at_rest | walking
        notes = [text for text, applies in found.items() if applies]
        return notes + [f"outside the training ranges: {line}" for line in self.untrained]

    def __str__(self) -> str:
        rest, scores, still = self.standing, self.scores, self.still_scores
        rows = {
            "mass": f"{self.body.mass:.2f} kg",
            "standing height": f"{rest.height:.3f} m",
            "stability margin": f"{rest.stability_margin:.3f} m",
            "servo torque margin": f"{rest.torque_margin:.0%} (at {rest.loaded_joint})",
            "gap between legs": f"{_gap(self.standing_clearance)} standing, "
            f"{_gap(self.walking_clearance)} walking",
            "training ranges": "outside" if self.untrained else "inside",
            "velocity error": f"{scores.velocity_error[0]:.3f} m/s "
            f"(standing still: {still.velocity_error[0]:.3f})",
            "yaw error": f"{scores.yaw_error[0]:.3f} rad/s "
            f"(standing still: {still.yaw_error[0]:.3f})",
            "reward per step": f"{scores.reward[0]:.2f} (standing still: {still.reward[0]:.2f})",
            "falls": f"{scores.fallen[0]:.0f} in {scores.episodes[0]:.0f} episodes",
            "cost of transport": f"{scores.cost_of_transport[0]:.2f}",
            "servos at their limit": f"{scores.saturation[0]:.1%} of the time",
        }
        return "\n".join(
            [
                f"{self.body.name or 'body'}: {len(self.body.legs)} legs",
                *(f"  {label:23}{value}" for label, value in rows.items()),
                *(f"Note: {note}" for note in self.notes),
                *(f"FAIL: {failure}" for failure in self.failures),
                *(["PASS: it stands, and its legs stay clear of each other"] * self.passed),
            ]
        )

    def _legs(self, near: Clearance) -> str:
        ports = dict(zip(self.body.slots, self.body.legs, strict=True))
        angles = " and ".join(f"{ports[slot].port_angle_deg:g}" for slot in near.slots)
        return f"the legs at {angles} degrees"


def check_body(
    body: BodySpec | str | Path,
    policy: Policy | None = None,
    *,
    trained_on: Sequence[BodySpec] | None = None,
) -> BodyCheck:
    """Stand a body, a name or a file on C MuJoCo, then walk it as `modbot eval --body` does.

    Args:
        policy: by default the shipped generalist.
        trained_on: the policy's bodies, if they did not come from the default sampler.
    """
    body = find_body(body)
    scores, poses = _walk(load_policy() if policy is None else policy, body)
    standing, at_rest = stand(body), np.zeros_like(poses[:1])
    at_rest[0, body.slots] = standing.qpos[7:].reshape(len(body.legs), -1)
    return BodyCheck(
        body,
        standing,
        standing_clearance=leg_clearance(body, at_rest),
        walking_clearance=leg_clearance(body, poses),
        scores=scores,
        still_scores=score(stand_still, body, repeats=REPEATS),
        untrained=untrained_values(body, trained_on),
    )


def _walk(policy: Policy, body: BodySpec) -> tuple[Scores, NDArray[np.float32]]:
    """The body's scores, and every pose (n, 6, 3) that it took for them."""
    poses: list[torch.Tensor] = []
    scores = score(
        policy, body, repeats=REPEATS, on_step=lambda step: poses.append(step.before.qpos[:, 7:])
    )
    return scores, torch.cat(poses).view(-1, NUM_SLOTS, len(JOINT_NAMES)).numpy()


def _gap(near: Clearance) -> str:
    return f"{1000 * near.gap:.0f} mm" if near.slots else f"over {1000 * REACH:.0f} mm"
