"""Where the parts of each env are, computed by C MuJoCo from the qpos of any backend."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

import mujoco
import numpy as np
from numpy.typing import NDArray

from .embedding import Embeddings

Qpos = NDArray[np.floating]

# Models that agree in these sizes can share an MjData, which takes 0.4 ms to allocate.
_layout = attrgetter(
    *(
        name
        for name, member in vars(mujoco.MjModel).items()
        if isinstance(member, property)
        and name.startswith("n")
        and not name.startswith(("name", "numeric", "nname", "npath", "nmesh", "ntex", "nbuffer"))
    )
)


class Poses:
    """Each method takes a model and a row of `qpos` (n, nq), in the template's layout, per env."""

    def __init__(self, template: mujoco.MjModel) -> None:
        self._template = template
        self._embeddings = Embeddings(template)
        self._data: dict[tuple[int, ...], mujoco.MjData] = {}

    def each(
        self, models: Sequence[mujoco.MjModel], qpos: Qpos
    ) -> Iterator[tuple[mujoco.MjModel, mujoco.MjData]]:
        """Each model with its kinematics. The data is valid until the next is asked for."""
        previous = None
        for model, row in zip(models, qpos, strict=True):
            if model is not previous:
                previous, data, own = model, self._blank(model), self._embeddings[model].qpos
            data.qpos = row[own]
            mujoco.mj_kinematics(model, data)
            yield model, data

    def sites(
        self, models: Sequence[mujoco.MjModel], qpos: Qpos, site_ids: Sequence[int]
    ) -> NDArray[np.float64]:
        """(n, sites, 3): positions in the world frame, m."""
        ids = np.array(site_ids, np.intp)
        return np.stack([data.site_xpos[ids] for _, data in self.each(models, qpos)])

    def touching(
        self, models: Sequence[mujoco.MjModel], qpos: Qpos, geom_ids: Sequence[int]
    ) -> NDArray[np.bool_]:
        """(n, geoms): whether each of the template's `geom_ids` touches or enters something."""
        touching = np.zeros((len(models), self._template.ngeom), bool)
        for row, (model, data) in zip(touching, self.each(models, qpos), strict=True):
            mujoco.mj_flex(model, data)
            mujoco.mj_collision(model, data)
            geoms = data.contact.geom[data.contact.dist <= 0]
            row[self._embeddings[model].geom[geoms[geoms >= 0]]] = True  # a flex's side is -1
        return touching[:, geom_ids]

    def _blank(self, model: mujoco.MjModel) -> mujoco.MjData:
        if (layout := _layout(model)) not in self._data:
            self._data[layout] = mujoco.MjData(model)
        mujoco.mj_resetData(model, self._data[layout])  # for this model's mocap poses
        return self._data[layout]
