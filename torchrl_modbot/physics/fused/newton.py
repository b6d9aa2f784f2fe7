"""The Newton direction: (M + J' D J) p = unbalanced force, over the rows that now push."""

from .algebra import Mat3, Sym3, Vec3, add_diagonal, cross, dot, gram, transpose
from .arrow import TorsoSystem, eliminate, substitute
from .constraints import along_edges, contact_motion, group_bit
from .language.numbers import ZERO, Real, full_like, inline, routine
from .layout import FOOT, KNEE, LIMITS, Contact, Model, Work
from .spatial import PerJoint, Sym6, as_matrix, force_at, power, solve6


@routine
def find_direction(model: Model, work: Work, legs: int, groups: int) -> Real:
    """Store p and each row's rate along it; return the cost's curvature p' H p."""
    torso = TorsoSystem(as_matrix(work.inertia), work.force)
    for index in range(legs):
        leg, friction = work.legs[index], model.legs[index].friction
        matrix, block, coupling = torso.matrix, leg.mass, leg.coupling
        for sphere in (KNEE, FOOT):
            if groups & group_bit(index, sphere):
                on_torso, on_leg, between = _contact_hessian(leg.contacts[sphere], friction)
                matrix, block, coupling = matrix + on_torso, block + on_leg, coupling + between
        if groups & group_bit(index, LIMITS):
            rows = leg.limits
            block = add_diagonal(block, Vec3(rows[0].engaged, rows[1].engaged, rows[2].engaged))
        torso = eliminate(TorsoSystem(matrix, torso.rhs), block, coupling, leg.force, leg)

    work.direction = direction = solve6(torso.matrix, torso.rhs)
    curvature = power(direction, work.force)
    for index in range(legs):
        leg, friction = work.legs[index], model.legs[index].friction
        leg.direction = joints = substitute(direction, leg)
        curvature += dot(joints, leg.force)
        for sphere in (KNEE, FOOT):
            if groups & group_bit(index, sphere):
                contact = leg.contacts[sphere]
                rates = along_edges(contact_motion(contact, direction, joints), friction)
                for edge in range(4):
                    contact.edges[edge].rate = rates[edge]
        if groups & group_bit(index, LIMITS):
            for joint in range(3):
                leg.limits[joint].rate = leg.limit_sign[joint] * joints[joint]
    return curvature


@inline
def _contact_hessian(contact: Contact, friction: Real) -> tuple[Sym6, Sym3, PerJoint]:
    """The torso, leg and coupling blocks of J' W J, where the 3 x 3 W sums the engaged edges."""
    edges, point, jacobian = contact.edges, contact.point, contact.jacobian
    plus_x, minus_x = edges[0].engaged, edges[1].engaged
    plus_y, minus_y = edges[2].engaged, edges[3].engaged
    w = Sym3(
        friction * friction * (plus_x + minus_x),
        friction * friction * (plus_y + minus_y),
        (plus_x + minus_x) + (plus_y + minus_y),
        full_like(friction, ZERO),
        friction * (plus_x - minus_x),
        friction * (plus_y - minus_y),
    )
    forces = Mat3(_weigh(w, jacobian.x), _weigh(w, jacobian.y), _weigh(w, jacobian.z))
    between = PerJoint(
        force_at(forces.x, point), force_at(forces.y, point), force_at(forces.z, point)
    )

    # With P for the cross product by the point, the torso's block is [[P W P', P W], [W P', W]].
    mixed = Mat3(
        Vec3(point.y * w.xz, point.z * w.xx - point.x * w.xz, -point.y * w.xx),
        Vec3(point.y * w.yz - point.z * w.yy, -point.x * w.yz, point.x * w.yy),
        cross(point, Vec3(w.xz, w.yz, w.zz)),
    )
    rows = transpose(mixed)
    x, y, z = cross(point, rows.x), cross(point, rows.y), cross(point, rows.z)
    on_torso = Sym6(Sym3(x.x, y.y, z.z, x.y, x.z, y.z), mixed, w)
    return on_torso, gram(jacobian, forces), between


@inline
def _weigh(w: Sym3, v: Vec3) -> Vec3:
    """W v, using W.xy = 0."""
    return Vec3(w.xx * v.x + w.xz * v.z, w.yy * v.y + w.yz * v.z, dot(Vec3(w.xz, w.yz, w.zz), v))
