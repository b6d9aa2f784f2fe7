"""Where the ground is: the plane z = 0, whose contact frame is the world's."""

from .algebra import Vec3
from .language.numbers import HALF, Real, inline


@inline
def sphere_contact(origin: Vec3, centre: Vec3, radius: Real) -> tuple[Real, Vec3]:
    """The signed distance to the ground, and the contact point midway between the surfaces.

    `origin` is the torso's position in the world; `centre` and the point are relative to it.
    """
    distance = origin.z + centre.z - radius
    return distance, Vec3(centre.x, centre.y, centre.z - radius - HALF * distance)
