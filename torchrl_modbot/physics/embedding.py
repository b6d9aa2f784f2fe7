"""Where the parts of a smaller model sit in the template that fixes the batch's shapes."""

from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Embedding:
    """For each kind of part, the template's index of each of the model's own."""

    body: Indices
    geom: Indices
    joint: Indices
    actuator: Indices
    qpos: Indices
    dof: Indices


class Embeddings:
    """Matches models to a template: by position if their sizes agree, otherwise by name."""

    def __init__(self, template: mujoco.MjModel) -> None:
        self._template = template
        self._identity = Embedding(*map(np.arange, _sizes(template)))
        self._by_names: dict[bytes, Embedding] = {}

    def is_whole(self, model: mujoco.MjModel) -> bool:
        """Whether `model` has as many parts of each kind as the template."""
        return _sizes(model) == _sizes(self._template)

    def __getitem__(self, model: mujoco.MjModel) -> Embedding:
        if self.is_whole(model):
            return self._identity
        names = model.names.partition(b"\0")[2]  # without the model's own name
        if names not in self._by_names:
            self._by_names[names] = self._match(model)
        return self._by_names[names]

    def _match(self, model: mujoco.MjModel) -> Embedding:
        template = self._template

        def find(kind: str, count: int) -> Indices:
            names = [getattr(model, kind)(i).name for i in range(count)]
            try:
                return np.array([getattr(template, kind)(name).id for name in names], np.intp)
            except KeyError as error:
                raise ValueError(
                    "a model of another size than the template is matched to it by name, "
                    f"and the template lacks one of its {kind} names: {error.args[0]}"
                ) from None

        joint = find("joint", model.njnt)
        qpos = np.split(np.arange(template.nq), template.jnt_qposadr[1:])
        dof = np.split(np.arange(template.nv), template.jnt_dofadr[1:])
        return Embedding(
            body=find("body", model.nbody),
            geom=find("geom", model.ngeom),
            joint=joint,
            actuator=find("actuator", model.nu),
            qpos=np.concatenate([qpos[j] for j in joint]),
            dof=np.concatenate([dof[j] for j in joint]),
        )


def _sizes(model: mujoco.MjModel) -> tuple[int, ...]:
    return model.nbody, model.ngeom, model.njnt, model.nu, model.nq, model.nv
