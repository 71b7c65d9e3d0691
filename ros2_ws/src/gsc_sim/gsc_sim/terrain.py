"""Generate or load terrain over a square of 72 m around the origin, and sample its height."""

import math
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Floats
from gsc_core.jit.scalar import clip
from gsc_core.system.errors import InputError
from gsc_sim.ground.solids import Solid, make_block, make_floor, make_incline
from gsc_sim.ground.specification import FINEST_CELL_M, parse_specification

PERIOD_M = 24.0
HALF_SIZE_M = 1.5 * PERIOD_M
CELL_M = 0.1
TREAD_M = 0.3
_RISER_RUN_M = 0.02  # a height field has no vertical faces
_PROFILE_CELL_M = 0.001  # the resolution of `heights_m` along a flight or a ramp
_BLOCK_DEPTH_M = 0.5  # below the floor, so that no contact pushes out of a block's bottom face
_COURSE_START_M = 1.5
_SPAWN_RANGE_M = 5.0  # allows 20 s at 1.5 m/s before the boundary is reached
_COURSE_SPAWN_RANGE_M = (0.5, _SPAWN_RANGE_M)  # keeps the whole robot on the first landing
_FOOTPRINT_RADIUS_M = 0.5
_VOID_DEPTH_M = 1.0  # `heights_m` is this far below a scene where the scene has no ground


@dataclass(frozen=True)
class Course:
    """A course is the section along x that lies beyond the level ground where a robot starts."""

    start_x_m: float  # the first riser, or the start of a ramp or a rough field
    end_x_m: float  # the last riser, or the end of the ramp or the field
    rise_m: float  # the height at the end; the start is at 0


@dataclass(frozen=True)
class Terrain:
    heights_m: Floats  # the top surface over the whole square; rows along y, columns along x
    gradient: float = 0.0  # mean rise per metre along x
    solids: tuple[Solid, ...] = ()  # if not empty, the geometry of which `heights_m` is a sampling
    course: Course | None = None
    is_periodic: bool = True  # the ground repeats every `PERIOD_M`
    # Episodes start within these distances of the origin, along x and y.
    spawn_range_m: tuple[float, float] = (_SPAWN_RANGE_M, _SPAWN_RANGE_M)

    @property
    def is_plane(self) -> bool:
        return self.heights_m.shape == (2, 2)

    @property
    def is_height_field(self) -> bool:
        return not (self.is_plane or self.solids)


def parse_terrain(text: str) -> tuple[str, list[float]]:
    """Return the type and parameters of the `--terrain` value `text`, without reading a file."""
    return parse_specification(text)[:2]


def check_terrain(text: str) -> None:
    """Raise `InputError` if `text`, or the file that it names, is invalid."""
    if parse_specification(text).path:
        make_terrain(text, 0)


def make_terrain(text: str, seed: int) -> Terrain:
    terrain_type, parameters, path = parse_specification(text)
    if path:
        if not path.is_file():
            raise InputError(f"terrain {path} is not a file")
        return _load_scene(path) if terrain_type == ".xml" else _load_height_map(path, *parameters)
    if terrain_type == "rough":
        return _make_rough_terrain(np.random.default_rng(seed), *parameters)
    if terrain_type == "stairs":
        return _make_stairs(*parameters)
    if terrain_type == "flight":
        return _make_flight(*parameters)
    if terrain_type == "ramp":
        return _make_ramp(*parameters)
    if terrain_type == "field":
        return _make_rough_field(_make_rough_terrain(np.random.default_rng(seed), *parameters))
    gradient = math.tan(math.radians(parameters[0])) if terrain_type == "slope" else 0.0
    return Terrain(gradient * HALF_SIZE_M * np.array([[-1.0, 1.0], [-1.0, 1.0]]), gradient)


def _load_height_map(path: Path, cell_m: float, scale_m: float | None = None) -> Terrain:
    from gsc_sim.ground.height_map import embed_height_map, read_height_map  # imports Pillow

    heights_m = read_height_map(path, 2 * HALF_SIZE_M, cell_m, scale_m)
    if not np.ptp(heights_m):
        return Terrain(np.zeros((2, 2)))
    half_sizes_m = (np.array(heights_m.shape) - 1) // 2 * cell_m
    y_m, x_m = np.clip(half_sizes_m - _FOOTPRINT_RADIUS_M, 0.0, _SPAWN_RANGE_M).tolist()
    grid_m = embed_height_map(heights_m, cell_m, HALF_SIZE_M)
    return Terrain(grid_m, is_periodic=False, spawn_range_m=(x_m, y_m))


def _load_scene(path: Path) -> Terrain:
    # These import MuJoCo, which a robot's installation does not have.
    from gsc_sim.ground.scene_file import read_scene
    from gsc_sim.ground.triangles import rasterize_solids

    solids = read_scene(path)
    heights_m = rasterize_solids(solids, HALF_SIZE_M, FINEST_CELL_M)
    is_void, centre = np.isinf(heights_m), len(heights_m) // 2
    if is_void[centre, centre]:
        raise InputError(f"scene {path} has no ground at x = y = 0, where the robot starts")
    heights_m[is_void] = heights_m.min(where=~is_void, initial=np.inf) - _VOID_DEPTH_M
    return Terrain(heights_m, solids=solids, is_periodic=False, spawn_range_m=(0.0, 0.0))


def _make_rough_terrain(
    rng: np.random.Generator, amplitude_m: float, grid_m: float = 0.2
) -> Terrain:
    """Sample integer heights in cm every `grid_m`, interpolate bilinearly, and round to cm."""
    knots_m = np.arange(0.0, PERIOD_M - grid_m / 2, grid_m)
    amplitude_cm = round(100 * amplitude_m)
    coarse_cm = rng.integers(-amplitude_cm, amplitude_cm, (len(knots_m),) * 2, endpoint=True)
    cell_count = round(PERIOD_M / CELL_M)
    positions_m = np.arange(cell_count) * CELL_M
    weights = np.array(
        [np.interp(positions_m, knots_m, basis, period=PERIOD_M) for basis in np.eye(len(knots_m))]
    )
    # Midpoints are exact halves; rounding twice keeps float error from deciding those ties.
    tile_m = np.round(np.round(weights.T @ coarse_cm @ weights, 6)) / 100
    if not np.ptp(tile_m):
        return Terrain(np.zeros((2, 2)))
    return Terrain(np.pad(tile_m, (cell_count, cell_count + 1), mode="wrap"))


def _make_stairs(rise_m: float) -> Terrain:
    if not rise_m:
        return Terrain(np.zeros((2, 2)))
    column_count = round(HALF_SIZE_M / _RISER_RUN_M)
    columns_per_tread = round(TREAD_M / _RISER_RUN_M)
    step_indices = (
        np.arange(-column_count, column_count + 1) + columns_per_tread // 2
    ) // columns_per_tread
    row_count = round(2 * HALF_SIZE_M / 0.5) + 1
    return Terrain(np.tile(rise_m * step_indices, (row_count, 1)), rise_m / TREAD_M)


def _make_flight(rise_m: float, tread_m: float = TREAD_M, step_count: float = 8) -> Terrain:
    risers_x_m = _COURSE_START_M + tread_m * np.arange(step_count)
    course = Course(_COURSE_START_M, float(risers_x_m[-1]), rise_m * step_count)
    floor_m = min(course.rise_m, 0.0)
    blocks = [
        make_block(interval_m, (floor_m - _BLOCK_DEPTH_M, rise_m * level), HALF_SIZE_M)
        for level, interval_m in enumerate(pairwise([-HALF_SIZE_M, *risers_x_m, HALF_SIZE_M]))
        if rise_m * level > floor_m
    ]
    profile_m = rise_m * np.searchsorted(risers_x_m, _make_profile_positions_m()).astype(np.float64)
    return _make_course_terrain(course, profile_m, (make_floor(floor_m), *blocks))


def _make_ramp(angle_deg: float, length_m: float = 3.0) -> Terrain:
    """Return an incline between two landings. `length_m` is measured horizontally."""
    rise_m = length_m * math.tan(math.radians(angle_deg))
    start_m, end_m = interval_m = (_COURSE_START_M, _COURSE_START_M + length_m)
    floor_m, top_m = sorted((0.0, rise_m))
    landing_m = (end_m, HALF_SIZE_M) if rise_m > 0.0 else (-HALF_SIZE_M, start_m)
    solids = (
        make_floor(floor_m),
        make_incline(interval_m, rise_m, HALF_SIZE_M),
        make_block(landing_m, (floor_m - _BLOCK_DEPTH_M, top_m), HALF_SIZE_M),
    )
    profile_m = np.interp(_make_profile_positions_m(), interval_m, (0.0, rise_m))
    return _make_course_terrain(Course(start_m, end_m, rise_m), profile_m, solids)


def _make_rough_field(rough: Terrain) -> Terrain:
    """Return `rough`, made level up to the start of the course."""
    x_m = np.linspace(-HALF_SIZE_M, HALF_SIZE_M, rough.heights_m.shape[1])
    return Terrain(
        np.where(x_m > _COURSE_START_M + CELL_M / 2, rough.heights_m, 0.0),
        course=Course(_COURSE_START_M, HALF_SIZE_M, 0.0),
        is_periodic=False,
        spawn_range_m=_COURSE_SPAWN_RANGE_M,
    )


def _make_profile_positions_m() -> Floats:
    return np.linspace(-HALF_SIZE_M, HALF_SIZE_M, round(2 * HALF_SIZE_M / _PROFILE_CELL_M) + 1)


def _make_course_terrain(course: Course, profile_m: Floats, solids: tuple[Solid, ...]) -> Terrain:
    if not course.rise_m:
        return Terrain(np.zeros((2, 2)), course=course)
    return Terrain(
        np.tile(profile_m, (2, 1)),
        solids=solids,
        course=course,
        is_periodic=False,
        spawn_range_m=_COURSE_SPAWN_RANGE_M,
    )


@kernel
def sample_height(heights_m: Floats, x_m: float, y_m: float) -> float:
    """Return the surface height at (`x_m`, `y_m`), with each cell split into two triangles."""
    row_count, column_count = heights_m.shape
    u = clip(0.5 + 0.5 * x_m / HALF_SIZE_M, 0.0, 1.0) * (column_count - 1)
    v = clip(0.5 + 0.5 * y_m / HALF_SIZE_M, 0.0, 1.0) * (row_count - 1)
    column, row = min(int(u), column_count - 2), min(int(v), row_count - 2)
    u, v = u - column, v - row
    min_corner, max_corner = heights_m[row, column], heights_m[row + 1, column + 1]
    side_corner = heights_m[row, column + 1] if u > v else heights_m[row + 1, column]
    return float(
        min_corner + (side_corner - min_corner) * max(u, v) + (max_corner - side_corner) * min(u, v)
    )
