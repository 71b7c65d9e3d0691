"""Add a terrain to a MuJoCo model, as geoms of the world body."""

import math

import mujoco

from gsc_core.jit.records import Floats
from gsc_sim.ground.solids import Solid
from gsc_sim.terrain import HALF_SIZE_M, Terrain

GROUND_NAME = "ground"  # the first of the ground's geoms


def add_ground(spec: mujoco.MjSpec, terrain: Terrain, priority: int) -> None:
    for index, solid in enumerate(list_solids(terrain)):
        name = f"{GROUND_NAME} {index}" if index else GROUND_NAME
        geom = spec.worldbody.add_geom(
            name=name,
            type=getattr(mujoco.mjtGeom, f"mjGEOM_{solid.geometry_type.upper()}"),
            size=solid.size_m[:3],
            pos=solid.position_w,
            quat=solid.orientation,
            contype=1,
            conaffinity=1,
            priority=priority,
        )
        if solid.elevations is not None:
            geom.hfieldname = _add_height_field(spec, name, solid.size_m, solid.elevations).name
        if solid.hull is not None:
            vertices_m, faces = solid.hull
            spec.add_mesh(name=name, uservert=vertices_m.ravel(), userface=faces.ravel())
            geom.meshname = name
    if terrain.solids:
        # Without bounding-volume trees, each robot geom is tested against each wide solid.
        spec.option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)


def list_solids(terrain: Terrain) -> tuple[Solid, ...]:
    return terrain.solids or (_make_surface_solid(terrain),)


def _make_surface_solid(terrain: Terrain) -> Solid:
    """Return the plane or the height field that has the surface of `terrain.heights_m`."""
    if terrain.is_plane:
        half_pitch_rad = -0.5 * math.atan(terrain.gradient)
        orientation = (math.cos(half_pitch_rad), 0.0, math.sin(half_pitch_rad), 0.0)
        return Solid("plane", (HALF_SIZE_M, HALF_SIZE_M, 1.0), (0.0, 0.0, 0.0), orientation)
    heights_m = terrain.heights_m
    size_m = (HALF_SIZE_M, HALF_SIZE_M, heights_m.max() - heights_m.min(), 0.5)
    return Solid("hfield", size_m, (0.0, 0.0, heights_m.min()), elevations=heights_m)


def _add_height_field(
    spec: mujoco.MjSpec, name: str, size_m: tuple[float, ...], elevations: Floats
) -> mujoco.MjsHField:
    row_count, column_count = elevations.shape
    return spec.add_hfield(
        name=name, nrow=row_count, ncol=column_count, size=size_m, userdata=elevations.ravel()
    )
