"""`export_onnx`: convert a `Controller`, describe it, test it, and only then write it."""

import copy
import json
import logging
import warnings
from importlib.metadata import version
from pathlib import Path

import torch

from ..body import BodySpec, find_body
from ..body import hardware as hw
from ..physics.extras import require_extra
from ..policies.policy import Policy
from ..runs.policy_file import load_policy
from ..runs.storage import write_atomically
from .controller import INPUTS, OUTPUTS, Controller

TOLERANCE = 1e-5  # rad
OPSET = 18  # the oldest that torch writes, so that older runtimes can read the file


def export_onnx(
    body: BodySpec | str | Path, path: str | Path, policy: Policy | None = None
) -> float:
    """Write the controller of a body, a name or a file; docs/export.md gives its interface.

    `policy` is by default the shipped generalist. Returns the largest difference (rad) between the
    file's joint targets and the policy's in a simulated walk. Past TOLERANCE, nothing is written.
    """
    require_extra("export")
    from .verification import largest_difference  # it needs the extra

    body = find_body(body)
    policy = load_policy() if policy is None else copy.deepcopy(policy).cpu()
    model = _convert(Controller(policy, body).eval(), _metadata(body))
    difference = largest_difference(model, policy, body)
    if not difference <= TOLERANCE:
        raise FloatingPointError(
            f"the exported joint targets differ from the policy's by {difference:.2g} rad, and "
            f"the limit is {TOLERANCE:g}; {path} was not written"
        )
    write_atomically(Path(path), model)
    return difference


def _convert(controller: Controller, metadata: dict[str, str]) -> bytes:
    from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

    example = tuple(torch.zeros(2, width) for width in controller.widths)
    # The exporter talks of torchvision and of its own internals, on which a user cannot act.
    logging.getLogger("torch.onnx._internal.exporter._registration").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            controller,
            example,
            input_names=INPUTS,
            output_names=OUTPUTS,
            dynamic_shapes=(({0: "batch"},) * len(INPUTS),),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with this machine's paths
    program.model.metadata_props.update(metadata)
    return program.model_proto.SerializeToString()


def _metadata(body: BodySpec) -> dict[str, str]:
    legs = len(body.legs)
    entries = {
        "joint_names": [f"{joint}{slot}" for slot in body.slots for joint in hw.JOINT_NAMES],
        "joint_limits": hw.JOINT_RANGES * legs,
        "stand_pose": hw.STAND * legs,
        "control_rate_hz": 1 / (hw.TIMESTEP * hw.SUBSTEPS),
        "servo_kp": hw.SERVO_GAIN,
        "joint_damping": hw.JOINT_DAMPING,
        "torque_limit": hw.SERVO_TORQUE_LIMIT,
        "body": body.to_dict(),
        "modbot_version": version("torchrl-modbot"),
    }
    return {key: json.dumps(value) for key, value in entries.items()}
