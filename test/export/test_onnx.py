import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from small_policies import small_policy

from torchrl_modbot import TEST_SET, export_onnx
from torchrl_modbot.cli import main
from torchrl_modbot.evaluation.scores import score
from torchrl_modbot.export import onnx_file
from torchrl_modbot.observations import ObservationGroupCfg, ObservationTermCfg, terms
from torchrl_modbot.physics.extras import EXTRAS
from torchrl_modbot.runs.policy_file import save_policy

EXAMPLE = Path(__file__).parents[2] / "examples" / "onnx_robot.py"
BODY = TEST_SET["quadruped"]  # its legs skip slots 1 and 4


def group(**configs):
    return {"observation": ObservationGroupCfg(configs)}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A policy with history and a gait clock, and the folder of its files."""
    folder, policy = tmp_path_factory.mktemp("export"), small_policy("sim2real")
    save_policy(policy, folder / "policy.safetensors")
    main(["export", str(folder), "--body", "quadruped", "--out", str(folder / "robot.onnx")])
    (folder / "robot.xml").write_text(BODY.to_mjcf())
    return policy, folder


def test_the_interface(exported):
    path = exported[1] / "robot.onnx"
    onnx.checker.check_model(path, full_check=True)
    assert b".py" not in path.read_bytes()
    session = onnxruntime.InferenceSession(path)
    state = 1 + 18 + sum((term.frames - 1) * term.width for term in exported[0].layout.terms)
    inputs = {"gravity": 3, "gyro": 3, "command": 3, "joint_pos": 12, "joint_vel": 12}
    widths = inputs | {"state": state, "joint_targets": 12, "next_state": state}
    ports = session.get_inputs() + session.get_outputs()
    assert [(x.name, x.shape, x.type) for x in ports] == [
        (name, ["batch", width], "tensor(float)") for name, width in widths.items()
    ]
    metadata = {k: json.loads(x) for k, x in session.get_modelmeta().custom_metadata_map.items()}
    assert metadata["joint_names"][:4] == ["abd0", "hip0", "knee0", "abd2"]
    assert (metadata["control_rate_hz"], metadata["servo_kp"]) == (50, 17.8)

    rng = np.random.default_rng(0)
    wild = {name: 100 * rng.standard_normal((50, n), np.float32) for name, n in inputs.items()}
    targets, _ = session.run(None, wild | {"state": np.zeros((50, state), np.float32)})
    low, high = np.transpose(metadata["joint_limits"])
    assert ((low <= targets) & (targets <= high)).all()


def test_the_example_scores_as_the_env_does(exported):
    policy, folder = exported
    command, drive = [0.2, -0.1, 0.3], runpy.run_path(str(EXAMPLE))["main"]
    errors = drive(str(folder / "robot.onnx"), str(folder / "robot.xml"), command, 2, 45)
    scores = score(policy, BODY, steps=45, command=command, reset_noise_scale=0)
    assert errors == pytest.approx((scores.velocity_error[0], scores.yaw_error[0]), abs=1e-4)


def test_the_example_needs_neither_torch_nor_this_package():
    code = f"import runpy, sys; runpy.run_path({str(EXAMPLE)!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "torchrl_modbot", "onnx"} & set(loaded)


@pytest.mark.parametrize(
    ("observations", "network"),
    [
        pytest.param("default", {"squash": True}, id="sac"),
        pytest.param("default", {"kind": "local"}, id="mappo"),
        pytest.param(
            group(
                joints=ObservationTermCfg(terms.joint_pos, clip=(0.01, 0.1), history_length=2),
                gyro=ObservationTermCfg(terms.gyro, scale=(1, 2, 3), history_length=4),
                legs=ObservationTermCfg(terms.leg_description),
                mass=ObservationTermCfg(terms.plate_mass),
                mask=ObservationTermCfg(terms.joint_mask),
            ),
            {"kind": "legs"},
            id="own observations",
        ),
    ],
)
def test_other_kinds_of_policy(tmp_path, observations, network):
    policy = small_policy(observations, **network)
    assert export_onnx("lopsided", tmp_path / "robot.onnx", policy) < 1e-5
    assert len(onnxruntime.InferenceSession(tmp_path / "robot.onnx").get_inputs()) == 6


def test_a_file_that_disagrees_is_not_written(exported, tmp_path, monkeypatch):
    policy, folder = small_policy("sim2real"), exported[1]
    policy.network.layers[-1].bias += 1e-4
    monkeypatch.setattr(onnx_file, "_convert", lambda *_: (folder / "robot.onnx").read_bytes())
    with pytest.raises(FloatingPointError, match="differ from the policy's by 9.*e-05"):
        export_onnx(BODY, tmp_path / "robot.onnx", policy)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("func", [terms.linear_velocity, terms.foot_contact, lambda r: r.qpos])
def test_what_a_robot_cannot_sense_is_refused(tmp_path, func):
    policy = small_policy(group(secret=ObservationTermCfg(func)))
    with pytest.raises(ValueError, match="observes secret, which a robot cannot sense"):
        export_onnx(BODY, tmp_path / "robot.onnx", policy)


def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(EXTRAS, "export", "not_installed")
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[export\]"'):
        export_onnx(BODY, tmp_path / "robot.onnx")
