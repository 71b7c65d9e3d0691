"""Centre domain randomization on one robot."""

import math
from dataclasses import replace
from typing import Any

from gsc_core.config.option_groups import RobotProperties
from gsc_core.controller.settings import Range
from gsc_training.config.recipe import Recipe
from gsc_training.task.settings import MAX_ACTUATOR_DELAY_S, TaskSettings

type Mixture = tuple[dict[str, Any], ...]

_LIMITS = {
    "added_mass_kg": (-4.0, math.inf),
    "actuator_delay_s": (0.0, MAX_ACTUATOR_DELAY_S),
    "joint_friction_share": (0.0, 10.0),
}


def centre_recipe(recipe: Recipe, robot: RobotProperties) -> Recipe:
    """Return `recipe` with its task and its terrain curriculum centred on `robot`."""
    steps = tuple(
        replace(step, terrain=_centre_mixture(step.terrain, robot))
        for step in recipe.guided.terrain_steps
    )
    guided = replace(recipe.guided, terrain_steps=steps)
    return replace(recipe, task=centre_task(recipe.task, robot), guided=guided)


def centre_task(task: TaskSettings, robot: RobotProperties) -> TaskSettings:
    """Return `task` with its ranges moved to `robot`, keeping their widths.

    The sensors' errors stay centred on zero, because the deployed controller corrects them.
    """
    terrain = task.terrain
    return replace(
        task,
        terrain=terrain if isinstance(terrain, str) else _centre_mixture(terrain, robot),
        episode=replace(task.episode, **_centre_episode(vars(task.episode), robot)),
        joint_damping_nm_s_rad=robot.joint_damping_nm_s_rad or task.joint_damping_nm_s_rad,
        joint_armature_kg_m2=robot.joint_armature_kg_m2 or task.joint_armature_kg_m2,
    )


def _centre_mixture(mixture: Mixture, robot: RobotProperties) -> Mixture:
    return tuple(
        entry | {"episode": _centre_episode(entry["episode"], robot)}
        if "episode" in entry
        else entry
        for entry in mixture
    )


def _centre_episode(episode: dict[str, Any], robot: RobotProperties) -> dict[str, Any]:
    """Return the keys of `episode`, with each value that `robot` determines replaced."""
    centres: dict[str, Any] = {
        "added_mass_kg": robot.payload_kg,
        "actuator_delay_s": None if robot.delay_ms is None else robot.delay_ms / 1000,
        "joint_friction_share": 1.0 if robot.joint_friction_nm else None,
        "joint_friction_nm": robot.joint_friction_nm,
        "mean_centre_of_mass_shift_m": robot.centre_of_mass_shift_m,
    }
    return episode | {
        key: _move_range(episode[key], centre, _LIMITS[key]) if key in _LIMITS else centre
        for key, centre in centres.items()
        if key in episode and centre is not None
    }


def _move_range(bounds: Range, centre: float, limits: Range) -> Range:
    """Return the range of the width of `bounds` that is nearest to `centre` within `limits`."""
    width = bounds[1] - bounds[0]
    low = min(max(centre - width / 2, limits[0]), limits[1] - width)
    return round(low, 9), round(low + width, 9)
