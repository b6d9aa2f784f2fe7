"""What is particular to MJX and mujoco-torch: other models than ModBot, refusals and imports."""

import copy
import subprocess
import sys

import mujoco
import numpy as np
import oracles
import pytest
import torch

from torchrl_modbot.body import TEST_SET
from torchrl_modbot.physics.registry import make_backend

ENGINES = ["mjx", "mujoco-torch"]
SLOW = pytest.mark.slow
CPU = torch.device("cpu")

ARM = """
<mujoco>
  <option timestep="0.004" integrator="implicitfast"/>
  <default>
    <joint damping="0.1" armature="0.01"/>
    <position kp="5" kv="0.5" timeconst="0.05" forcerange="-0.3 0.3"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="1 1 1"/>
    <body name="marker" mocap="true" pos="1 0 1"><geom name="marker" size="0.01"/></body>
    <body name="upper" pos="0 0 0.2">
      <joint name="shoulder" axis="0 1 0" frictionloss="0.1" actuatorfrcrange="-0.2 0.2"/>
      <geom name="upper" size="0.03" pos="0.1 0 0"/>
      <body name="lower" pos="0.2 0 0">
        <joint name="elbow" axis="0 0.6 0.8" range="-10 10"/>
        <geom name="tip" type="capsule" size="0.02" fromto="0 0 0 0.03 0.02 -0.17"/>
      </body>
    </body>
  </worldbody>
  <equality><joint joint1="shoulder" joint2="elbow" solref="0.2 1"/></equality>
  <actuator>
    <position name="shoulder" joint="shoulder"/>
    <position name="elbow" joint="elbow" gear="2"/>
    <position name="assist" joint="elbow"/>
  </actuator>
</mujoco>
"""


def arm(*edits):
    xml = ARM
    for old, new in edits:
        assert old in xml
        xml = xml.replace(old, new)
    return mujoco.MjModel.from_xml_string(xml)


def arm_variants():
    return [
        arm(),
        arm(('pos="0.2 0 0"', 'pos="0.25 0 0" euler="10 0 0"')),
        arm(('pos="0 0 0.2"', 'pos="0 0 0.21" euler="15 0 0"'), ('gear="2"', 'gear="1"')),
        arm(('size="0.02"', 'size="0.025" friction="1.5"'), ("-10 10", "-2 2")),
        arm(('frictionloss="0.1"', 'frictionloss="0.3" stiffness="2"'), ('kp="5"', 'kp="9"')),
    ]


def step_both(name, template, models, **options):
    """C's transitions from random states, and the backend's result for them."""
    expected = oracles.transitions(template, models, oracles.random_start, substeps=5)
    backend = oracles.backend_for(name, template, models, **options)
    state, diverged = backend.step(*expected.inputs(backend.dtype), expected.substeps)
    backend.close()
    assert not diverged.any()
    return expected, state


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mjx", {}),
        ("mujoco-torch", {}),
        pytest.param("mjx", {"impl": "warp"}, marks=SLOW, id="warp"),
        pytest.param(
            "mujoco-torch",
            {"compile_step": True, "compile_kwargs": {"fullgraph": True}},
            marks=SLOW,
            id="compiled",
        ),
    ],
)
def test_variants_of_a_general_model_match_c(name, options):
    expected, state = step_both(name, arm(), arm_variants() * 8, **options)
    assert expected.share("tip") > 0.2
    assert expected.share("limit") > 0
    assert (expected.after.actuator_force.abs() == 0.3).any()
    oracles.assert_parity(expected, state, quantile=1.0)
    torch.testing.assert_close(state.act.double(), expected.after.act, rtol=0, atol=1e-5)


@pytest.mark.parametrize("task", oracles.TASKS)
@pytest.mark.parametrize("name", ["mujoco-torch", pytest.param("mjx", marks=SLOW)])
def test_torchrl_tasks_match_c(name, task):
    model = oracles.task_model(task)
    if task == "humanoid":  # at its own 4, C cuts the line search short and the engines do not
        model.opt.ls_iterations = 50
    if task == "hopper":  # the engines' distance between two capsules is approximate
        is_link = model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE
        model.geom_conaffinity[is_link] = 0
    # In Humanoid's stiffest state here, rounding the start to float32 alone moves C by 4e-4.
    quantile = 0.99 if (name, task) == ("mjx", "humanoid") else 1.0
    oracles.assert_parity(*step_both(name, model, [model] * 64), quantile)


@pytest.mark.parametrize("name", ENGINES)
def test_only_fields_that_differ_are_kept_per_env(name):
    template = arm()
    backend = oracles.backend_for(name, template, [template, arm(('name="tip"', 'rgba="1 0 0 1"'))])
    assert not backend.fields
    oracles.assign(backend, [1], [arm(('size="0.02"', 'size="0.02" friction="1.5"'))])
    assert list(backend.fields) == ["geom_friction"]
    assert backend.fields["geom_friction"][:, -1, 0].tolist() == [1.0, 1.5]
    oracles.assign(backend, [1], [template])
    assert backend.fields["geom_friction"][:, -1, 0].tolist() == [1.0, 1.0]


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize(
    ("edit", "field"),
    [
        (('timestep="0.004"', 'timestep="0.002"'), "opt"),
        (('type="capsule"', 'type="cylinder"'), "geom_type"),
        (('name="tip"', 'name="tip" contype="2"'), "geom_contype"),
        (('name="tip"', 'name="tip" condim="1"'), "geom_condim"),
        (('range="-10 10"', ""), "jnt_limited"),
        (('range="-10 10"', 'range="-10 10" frictionloss="1"'), "dof_frictionloss"),
        (('pos="1 0 1"', 'pos="0 0 1"'), "body_pos"),
        (('"assist" joint="elbow"', '"assist" joint="shoulder"'), "actuator_trnid"),
        (("</equality>", '<joint joint1="elbow" joint2="shoulder"/></equality>'), "neq"),
    ],
)
def test_a_difference_that_cannot_vary_is_refused(name, edit, field):
    with pytest.raises(ValueError, match=f"differs from the template in {field},"):
        make_backend(name, arm(), 1, CPU).constants(arm(edit))


def test_mujoco_torch_refuses_boxes_of_other_sizes():
    small, large = (arm(('size="0.03"', f'type="box" size="{x} 0.03 0.03"')) for x in (0.04, 0.05))
    with pytest.raises(ValueError, match="geom_size"):
        make_backend("mujoco-torch", small, 1, CPU).constants(large)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('name="foot0"', 'name="toe"', "lacks one of its geom names.*toe"),
        ('name="foot0"', 'name="foot0" condim="1"', "geom_condim"),
        ('name="abd0" joint="abd0"', 'name="abd0" joint="hip0"', "actuator_trnid"),
        (
            "<actuator>",
            '<equality><joint joint1="abd0" joint2="hip0"/></equality><actuator>',
            "neq",
        ),
    ],
)
def test_a_smaller_model_is_checked_too(old, new, message):
    model = mujoco.MjModel.from_xml_string(TEST_SET["quadruped"].to_mjcf().replace(old, new))
    with pytest.raises(ValueError, match=message):
        make_backend("mujoco-torch", oracles.hexapod(), 1, CPU).constants(model)


def test_a_welded_joint_is_not_taken_for_an_absent_limb():
    spec = mujoco.MjSpec.from_string(TEST_SET["hexapod"].to_mjcf())
    for part in (spec.key("stand"), spec.actuator("knee0"), spec.joint("knee0")):
        spec.delete(part)
    with pytest.raises(ValueError, match="only whole limbs"):
        make_backend("mujoco-torch", oracles.hexapod(), 1, CPU).constants(spec.compile())


@pytest.mark.parametrize(
    ("name", "edit", "feature"),
    [
        ("mjx", ("<option", '<option noslip_iterations="3"'), "noslip_iterations"),
        ("mjx", ('damping="0.1"', 'stiffness="3 2 1"'), "jnt_stiffnesspoly"),
        ("mujoco-torch", ("<option", '<option cone="elliptic"'), "elliptic cones"),
        ("mujoco-torch", ('name="tip"', 'margin="0.01"'), "geom_margin"),
        ("mujoco-torch", ('name="tip"', 'solref="-1000 -30"'), "negative solref"),
        ("mujoco-torch", (' joint2="elbow"', ""), "equalities"),
    ],
)
def test_what_an_engine_gets_wrong_is_refused(name, edit, feature):
    with pytest.raises(ValueError, match=f"{feature}.*backend='mujoco'"):
        make_backend(name, arm(edit), 1, CPU)


@pytest.mark.parametrize("name", ["mujoco-torch", pytest.param("mjx", marks=SLOW)])
@pytest.mark.parametrize("integrator", ["Euler", "implicitfast"])
def test_a_model_without_actuators(name, integrator):
    servos = ARM[ARM.index("<actuator>") : ARM.index("</mujoco>")]
    model = arm((servos, ""), ("implicitfast", integrator))
    expected, state = step_both(name, model, [model] * 4)
    np.testing.assert_allclose(state.qvel, expected.after.qvel, atol=oracles.QVEL_TOLERANCE)


def test_the_template_is_left_as_it_was():
    template = arm()
    options = copy.copy(template.opt)
    for name in ENGINES:
        make_backend(name, template, 1, CPU)
    assert template.opt == options


def test_mujoco_torch_survives_a_mass_matrix_that_cannot_be_factorised():
    broken = arm()
    broken.dof_armature[:] = -1
    expected = oracles.transitions(arm(), [arm()] * 2, oracles.random_start, substeps=5)
    backend = oracles.backend_for("mujoco-torch", arm(), [arm(), broken])
    state, diverged = backend.step(*expected.inputs(backend.dtype), expected.substeps)
    assert diverged.tolist() == [False, True]
    np.testing.assert_allclose(state.qvel[0], expected.after.qvel[0], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mjx", {"impl": "cpp"}, "impl 'cpp'; valid: 'jax', 'warp'"),
        ("mjx", {"num_threads": 0}, "num_threads"),
        ("mujoco-torch", {"compile_kwargs": {"fullgraph": True}}, "without compile_step=True"),
    ],
)
def test_bad_options_are_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        make_backend(name, arm(), 1, CPU, **options)


@pytest.mark.parametrize(
    ("module", "name", "options", "extra"),
    [
        ("mujoco.mjx", "mjx", {}, "mjx"),
        ("warp", "mjx", {"impl": "warp"}, "mjx-warp"),
        ("mujoco_torch", "mujoco-torch", {}, "mujoco-torch"),
    ],
)
def test_a_missing_package_gives_the_install_command(monkeypatch, module, name, options, extra):
    make_backend(name, arm(), 1, CPU)  # so that nothing is first imported without the package
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
        make_backend(name, arm(), 1, CPU, **options)


def test_imports_are_lazy_and_quiet():
    result = run_python(
        "import sys, torchrl_modbot.physics.registry\n"
        "assert not {'jax', 'mujoco_torch', 'warp'} & set(sys.modules)\n"
        "sys.modules['warp'] = None\n"  # MJX prints only if Warp is missing
        "from torchrl_modbot.physics.vmapped import mjx, mujoco_torch\n"
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
