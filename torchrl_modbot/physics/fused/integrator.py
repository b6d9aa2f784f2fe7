"""MuJoCo's implicitfast integrator, in which this robot's only implicit force is joint damping."""

import math

from .algebra import Quat, Vec3, add_diagonal, compose, dot, transpose, zero_vector
from .arrow import TorsoSystem, eliminate, substitute
from .language.angles import sin_cos
from .language.numbers import HALF, ONE, Real, inline, literal, routine
from .layout import Model, State, Work
from .spatial import Spatial, as_matrix, solve6

_TINY = literal(1e-20)  # keeps the axis of a rotation at rest finite


@routine
def integrate(model: Model, state: State, work: Work, legs: int) -> None:
    """With damping B, velocities gain dt (a - c), where (M + dt B) c = dt B a."""
    dt = model.timestep
    torso = TorsoSystem(as_matrix(work.inertia), Spatial(zero_vector(dt), zero_vector(dt)))
    for index in range(legs):
        leg, servos, joints = work.legs[index], model.legs[index].joints, state.legs[index]
        drag = Vec3(servos[0].damping, servos[1].damping, servos[2].damping) * dt
        rhs = Vec3(
            drag.x * joints[0].acceleration,
            drag.y * joints[1].acceleration,
            drag.z * joints[2].acceleration,
        )
        torso = eliminate(torso, add_diagonal(leg.mass, drag), leg.coupling, rhs, leg)
    torso_correction = solve6(torso.matrix, torso.rhs)

    for index in range(legs):
        corrections = substitute(torso_correction, work.legs[index])
        for j in range(3):
            joint = state.legs[index][j]
            joint.velocity += (joint.acceleration - corrections[j]) * dt
            joint.position += joint.velocity * dt

    state.acceleration = _as_free_joint(work, work.acceleration)
    state.velocity += _as_free_joint(work, work.acceleration - torso_correction) * dt
    state.position += state.velocity.linear * dt
    state.orientation = _turn(state.orientation, state.velocity.angular, dt)


@inline
def _as_free_joint(work: Work, motion: Spatial) -> Spatial:
    return Spatial(transpose(work.rotation) @ motion.angular, motion.linear)


@inline
def _turn(orientation: Quat, angular_velocity_b: Vec3, dt: Real) -> Quat:
    speed = math.sqrt(dot(angular_velocity_b, angular_velocity_b) + _TINY)
    sine, cosine = sin_cos(speed * dt * HALF)
    real, imag = compose(orientation, Quat(cosine, angular_velocity_b * (sine / speed)))
    scale = ONE / math.sqrt(real * real + dot(imag, imag))
    return Quat(real * scale, imag * scale)
