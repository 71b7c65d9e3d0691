"""Read MJCF files, for both robot models and scenes."""

from pathlib import Path

import mujoco

from gsc_core.robot import constants
from gsc_core.system.errors import InputError


def read_spec(path: Path, source: str) -> mujoco.MjSpec:
    """Parse the file at `path`. `source` describes it in an `InputError`."""
    if not path.is_file():  # MuJoCo would report a missing decoder, and write a log file
        raise InputError(f"{source} is not a file; expected an MJCF file")
    try:
        return mujoco.MjSpec.from_file(str(path.absolute()))
    except ValueError as error:
        raise _make_load_error(source, error) from None


def compile_spec(spec: mujoco.MjSpec, source: str) -> mujoco.MjModel:
    try:
        return spec.compile()
    except ValueError as error:
        raise _make_load_error(source, error) from None


def find_trunk(spec: mujoco.MjSpec) -> mujoco.MjsBody | None:
    """Return the child of the world body that contains the Go2's joints, if there is one."""
    for body in spec.worldbody.bodies:
        if {joint.name for joint in body.find_all("joint")} >= set(constants.JOINT_NAMES):
            return body
    return None


def is_colliding(geom: mujoco.MjsGeom) -> bool:
    return bool(geom.contype or geom.conaffinity)


def delete_unused_assets(spec: mujoco.MjSpec) -> None:
    """Delete the meshes and height fields that no geom uses, so that their files are not read."""
    for assets, used_names in (
        (spec.meshes, {geom.meshname for geom in spec.geoms}),
        (spec.hfields, {geom.hfieldname for geom in spec.geoms}),
    ):
        for asset in assets:
            if (asset.name or Path(asset.file).stem) not in used_names:
                spec.delete(asset)


def _make_load_error(source: str, error: ValueError) -> InputError:
    return InputError(f"{source} is not a loadable MJCF file: {' '.join(str(error).split())}")
