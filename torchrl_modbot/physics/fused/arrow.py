"""Linear systems shaped like an arrow: legs couple to the torso, but not to each other.

`eliminate` each leg into the torso's system, `solve6` that, then `substitute` back into each leg.
"""

from typing import NamedTuple

from .algebra import Sym3, Vec3
from .language.numbers import ONE, inline
from .layout import LegWork
from .spatial import PerJoint, Spatial, Sym6, outer6, power


class TorsoSystem(NamedTuple):
    matrix: Sym6
    rhs: Spatial


@inline
def eliminate(
    torso: TorsoSystem, block: Sym3, coupling: PerJoint, rhs: Vec3, leg: LegWork
) -> TorsoSystem:
    """Gaussian elimination of a leg's three joints; return the Schur complement."""
    # Pivots are inverted and negated, so that every update is a multiply-add.
    abd_pivot = -ONE / block.xx
    hip_from_abd, knee_from_abd = block.xy * abd_pivot, block.xz * abd_pivot
    hip_pivot = -ONE / (block.yy + hip_from_abd * block.xy)
    hip_knee = block.yz + knee_from_abd * block.xy
    knee_from_hip = hip_knee * hip_pivot
    knee_pivot = -ONE / (block.zz + knee_from_abd * block.xz + knee_from_hip * hip_knee)

    abd, abd_rhs = coupling.abd, rhs.x
    hip, hip_rhs = coupling.hip + abd * hip_from_abd, rhs.y + abd_rhs * hip_from_abd
    knee = coupling.knee + abd * knee_from_abd + hip * knee_from_hip
    knee_rhs = rhs.z + abd_rhs * knee_from_abd + hip_rhs * knee_from_hip

    reduced = PerJoint(abd * abd_pivot, hip * hip_pivot, knee * knee_pivot)
    leg.multipliers = Vec3(hip_from_abd, knee_from_abd, knee_from_hip)
    leg.reduced_coupling = reduced
    leg.reduced_rhs = -Vec3(abd_rhs * abd_pivot, hip_rhs * hip_pivot, knee_rhs * knee_pivot)
    return TorsoSystem(
        torso.matrix
        + outer6(reduced.abd, abd)
        + outer6(reduced.hip, hip)
        + outer6(reduced.knee, knee),
        torso.rhs + reduced.abd * abd_rhs + reduced.hip * hip_rhs + reduced.knee * knee_rhs,
    )


@inline
def substitute(torso: Spatial, leg: LegWork) -> Vec3:
    """The leg's part of the solution, given the torso's."""
    hip_from_abd, knee_from_abd, knee_from_hip = leg.multipliers
    reduced, rhs = leg.reduced_coupling, leg.reduced_rhs
    knee = rhs.z + power(torso, reduced.knee)
    hip = rhs.y + power(torso, reduced.hip) + knee_from_hip * knee
    abd = rhs.x + power(torso, reduced.abd) + knee_from_abd * knee + hip_from_abd * hip
    return Vec3(abd, hip, knee)
