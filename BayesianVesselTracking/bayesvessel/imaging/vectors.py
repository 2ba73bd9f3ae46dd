"""Three-vectors as tuples, which kernels keep in registers."""

import math

from ..model.arrays import Array
from .kernels import inlined

Vector = tuple[float, float, float]


def as_vector(values: Array) -> Vector:
    return float(values[0]), float(values[1]), float(values[2])


@inlined
def along(start: Vector, way: Vector, distance: float) -> Vector:
    return start[0] + distance * way[0], start[1] + distance * way[1], start[2] + distance * way[2]


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def unit(a: Vector) -> Vector:
    return along((0.0, 0.0, 0.0), a, 1 / max(math.sqrt(dot(a, a)), 1e-12))


@inlined
def blend(a: Vector, share_a: float, b: Vector, share_b: float) -> Vector:
    return along(along((0.0, 0.0, 0.0), a, share_a), b, share_b)


@inlined
def plane_axes(normal: Vector) -> tuple[Vector, Vector]:
    """Two unit vectors square to `normal` and each other. They depend on the world, not on the voxel grid."""
    helper = (1.0, 0.0, 0.0) if abs(normal[0]) < 0.8 else (0.0, 1.0, 0.0)
    u = unit(along(helper, normal, -dot(helper, normal)))
    x, y, z = normal
    return u, (y * u[2] - z * u[1], z * u[0] - x * u[2], x * u[1] - y * u[0])


@inlined
def row(table: Array, index: int) -> Vector:
    return table[index, 0], table[index, 1], table[index, 2]
