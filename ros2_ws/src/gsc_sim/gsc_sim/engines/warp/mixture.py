"""Give each world of one MuJoCo Warp model its own terrain.

The model has enough ground geoms of each type for any one of the terrains. Each world sets the
pose and size of those that its terrain needs, and moves the others far below the ground.
"""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import warp as wp

from gsc_core.jit.records import Indices
from gsc_sim.engines.mujoco.ground import list_solids
from gsc_sim.ground.solids import Solid
from gsc_sim.terrain import Terrain

# Model fields that need a value for each world. `mjw.set_const` derives the bounds.
MIXTURE_FIELDS = ("geom_dataid", "geom_size", "geom_aabb", "geom_rbound")

_UNUSED_POSITION_W = (0.0, 0.0, -1000.0)


def make_placeholder_terrain(terrains: Sequence[Terrain]) -> Terrain:
    """Return the terrain from which to build the model; `assign_terrains` fills in its geoms."""
    type_counts = [
        Counter(solid.geometry_type for solid in list_solids(terrain)) for terrain in terrains
    ]
    solids = tuple(
        Solid(
            geometry_type,
            (1.0, 1.0, 1.0, 1.0),
            _UNUSED_POSITION_W,
            elevations=np.eye(2) if geometry_type == "hfield" else None,
        )
        for geometry_type in reduce(or_, type_counts).elements()
    )
    return Terrain(np.zeros((2, 2)), solids=solids)


def assign_terrains(
    model: Any, data: Any, terrains: Sequence[Terrain], terrain_ids: Indices
) -> None:
    """Make `terrains[terrain_ids[i]]` the ground of world i."""
    geom_types = [solid.geometry_type for solid in make_placeholder_terrain(terrains).solids]
    # Warp never recomputes the poses of static geoms, so they are written to `data`.
    arrays = (data.geom_xpos, data.geom_xquat, model.geom_size, model.geom_dataid)
    positions_w, orientations, sizes_m, data_ids = host_arrays = [array.numpy() for array in arrays]
    height_fields = [terrain for terrain in terrains if terrain.is_height_field]
    height_field_ids = np.cumsum([terrain.is_height_field for terrain in terrains]) - 1
    for terrain_id, terrain in enumerate(terrains):
        worlds, used_counts = terrain_ids == terrain_id, Counter[str]()
        for solid in list_solids(terrain):
            geom_id = geom_types.index(solid.geometry_type) + used_counts[solid.geometry_type]
            used_counts[solid.geometry_type] += 1
            positions_w[worlds, geom_id] = solid.position_w
            orientations[worlds, geom_id] = solid.orientation
            sizes_m[worlds, geom_id] = solid.size_m[:3]
            if terrain.is_height_field:
                data_ids[worlds, geom_id] = height_field_ids[terrain_id]
    for array, values in zip(arrays, host_arrays, strict=True):
        array.assign(values)
    if height_fields:
        _replace_height_fields(model, [list_solids(terrain)[0] for terrain in height_fields])


def _replace_height_fields(model: Any, solids: Sequence[Solid]) -> None:
    grids = [np.asarray(solid.elevations) for solid in solids]
    offsets = np.cumsum([0, *(grid.size for grid in grids)])
    model.nhfield, model.nhfielddata = len(solids), int(offsets[-1])
    model.hfield_size = wp.array([solid.size_m for solid in solids], dtype=wp.vec4)
    model.hfield_nrow = wp.array([grid.shape[0] for grid in grids], dtype=int)
    model.hfield_ncol = wp.array([grid.shape[1] for grid in grids], dtype=int)
    model.hfield_adr = wp.array(offsets[:-1], dtype=int)
    # MuJoCo's compiler normalises elevations in the same way.
    normalized = [(grid.ravel() - grid.min()) / (np.ptp(grid) or 1.0) for grid in grids]
    model.hfield_data = wp.array(np.concatenate(normalized), dtype=float)
