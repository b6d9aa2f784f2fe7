from xml.etree import ElementTree

import mujoco
import numpy as np
from numpy.testing import assert_allclose

from torchrl_modbot import TEST_SET, BodySpec, to_urdf


def test_mujoco_reads_the_urdf_as_the_same_robot():
    body = TEST_SET["lopsided"]
    spec = mujoco.MjSpec.from_string(to_urdf(body))
    spec.compiler.discardvisual = False
    spec.body("torso").add_freejoint()
    models = spec.compile(), mujoco.MjModel.from_xml_string(body.to_mjcf())
    joints = np.random.default_rng(0).uniform(-0.5, 0.2, 3 * len(body.legs))
    results = []
    for model in models:
        data = mujoco.MjData(model)
        data.qpos = [0, 0, 1, 1, 0, 0, 0, *joints]
        model.dof_armature = 0
        mujoco.mj_forward(model, data)
        inertia = [np.empty(model.nv) for _ in range(model.nv)]
        for row, unit in zip(inertia, np.eye(model.nv), strict=True):
            mujoco.mj_mulM(model, data, row, unit)
        contacts = data.geom_xpos[(model.geom_contype > 0) & (model.geom_bodyid > 0)]
        results.append((data.xpos, inertia, contacts, model.jnt_range[1:], model.dof_damping[6:]))
    for ours, theirs in zip(*results, strict=True):
        assert_allclose(ours, theirs, atol=1e-8)
    urdf, mjcf = ([model.joint(i).name for i in range(1, model.njnt)] for model in models)
    assert urdf == mjcf


def test_a_name_stays_text():
    name = '=Zoë <a & "b">'
    root = ElementTree.fromstring(to_urdf(BodySpec(TEST_SET["tripod"].legs, name=name)).encode())
    assert root.get("name") == name
    assert {limit.get("effort") for limit in root.iter("limit")} == {"3.35"}
