"""What the C backend does with general models, beyond the contract."""

import mujoco
import numpy as np
import oracles
import pytest
import torch

from torchrl_modbot.envs.simulation import Simulation


def compile_model(world, rest=""):
    return mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{world}</worldbody>{rest}</mujoco>")


def simulate(models):
    return Simulation(oracles.backend_for("mujoco", models[0], models))


def tethered(x, active):
    return compile_model(
        f'<body name="hook" mocap="true" pos="{x} 0 0"/>'
        '<body name="ball"><freejoint/><geom size="0.1"/></body>',
        f'<equality><weld body1="hook" body2="ball" active="{active}"/></equality>',
    )


def test_each_env_has_its_own_models_mocap_poses_and_equalities():
    models = [tethered(1, "true"), tethered(2, "true"), tethered(1, "false")]
    simulation = simulate(models)
    for own in (models, models[::-1]):
        simulation.assign(own)
        state = simulation.episodes.select(torch.arange(3))
        simulation.step(torch.zeros(3, 0), 20)
        for env, model in enumerate(own):
            data = mujoco.MjData(model)
            data.qpos, data.qvel = state["qpos"][env], state["qvel"][env]
            data.qacc_warmstart = state["qacc_warmstart"][env]
            mujoco.mj_step(model, data, nstep=20)
            np.testing.assert_array_equal(simulation.episodes["qpos"][env], data.qpos)


@pytest.mark.parametrize(("memory", "message"), [("16K", "MuJoCo raised"), ("8K", "arena memory")])
def test_an_error_in_mujoco_ends_only_that_env(caplog, memory, message):
    balls = "".join(f'<geom size="0.1" pos="{i / 100} 0 0"/>' for i in range(12))
    world = f'<geom type="plane" size="0 0 1"/><body pos="0 0 1"><freejoint/>{balls}</body>'
    simulation = simulate([compile_model(world, f'<size memory="{memory}"/>')] * 2)
    simulation.episodes["qpos"][1, 2] = 0.05  # more contacts than there is memory for
    assert simulation.step(torch.zeros(2, 0), 1).tolist() == [False, True]
    assert simulation.episodes["qvel"][:, 2].tolist() == [pytest.approx(-9.81 * 0.002), 0]
    assert message in caplog.text


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ('<option><flag sleep="enable"/></option>', "sleeping"),
        ('<actuator><motor joint="j" delay="0.01" nsample="5"/></actuator>', "delayed actuators"),
    ],
)
def test_state_that_a_snapshot_would_miss_is_refused(rest, message):
    with pytest.raises(ValueError, match=message):
        simulate([compile_model('<body><joint name="j"/><geom size="0.1"/></body>', rest)])


def test_a_closed_simulation_does_not_pretend_to_step():
    simulation = simulate([tethered(1, "true")])
    simulation.backend.close()
    with pytest.raises(RuntimeError, match="closed"):
        simulation.step(torch.zeros(1, 0), 1)
