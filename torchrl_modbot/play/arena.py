"""One model that holds all the robots, for the viewer. It is posed, never simulated."""

from collections.abc import Sequence
from importlib import resources

import mujoco
import numpy as np
from numpy.typing import NDArray

from ..body import BodySpec
from ..body.hardware import JOINT_NAMES, NUM_SLOTS

_COLOURS = {"plate": (0.98, 0.5, 0.1, 1), "thigh": (0.96, 0.96, 0.94, 1)}
_DARK = (0.17, 0.19, 0.24, 1)


class Arena:
    """The robots start side by side, `columns` to a row, and pass through each other."""

    def __init__(self, bodies: Sequence[BodySpec], columns: int) -> None:
        self._bodies = bodies
        legs = [leg for body in bodies for leg in body.legs]
        spacing = 2.2 * max(leg.port_radius + leg.thigh + leg.shin / 2 for leg in legs)
        self._starts = spacing * np.stack(np.divmod(np.arange(len(bodies)), columns), axis=1)
        self.distance = spacing * (1 + 1.3 * columns)
        """From which a camera sees them all, m."""

        stage = resources.files("torchrl_modbot").joinpath("assets/scene.xml").read_text("utf-8")
        spec = mujoco.MjSpec.from_string(stage)
        spec.modelname, spec.stat.extent = "ModBot", self.distance
        spec.geom("floor").size = 0, 0, 1  # endless
        spec.material("tiles").texuniform, spec.material("tiles").texrepeat = True, (4, 4)
        for index, body in enumerate(bodies):
            robot = mujoco.MjSpec.from_string(body.to_mjcf())
            robot.delete(robot.key("stand"))
            robot.option.timestep = spec.option.timestep  # or attaching warns of a conflict
            robot.option.integrator = spec.option.integrator
            for geom in robot.geoms:
                geom.rgba = _COLOURS.get(geom.name.rstrip("012345"), _DARK)
                geom.contype = 0
            spec.worldbody.add_frame().attach_body(robot.body("torso"), f"{index}/")
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)

    def show(self, qpos: NDArray[np.floating]) -> NDArray[np.float64]:
        """Take an env's qpos (N, 25); return a point (3,) on the floor amid the robots."""
        roots = qpos[:, :7].astype(float)
        roots[:, :2] += self._starts
        joints = qpos[:, 7:].reshape(-1, NUM_SLOTS, len(JOINT_NAMES))
        rows = zip(roots, joints, self._bodies, strict=True)
        self.data.qpos = np.concatenate(
            [np.append(root, legs[list(body.slots)]) for root, legs, body in rows]
        )
        centre = np.append(roots[:, :2].mean(axis=0), 0)
        self.model.light("sun").pos = centre - self.distance * self.model.light("sun").dir
        mujoco.mj_forward(self.model, self.data)
        return centre
