"""Run the training pipeline: templates, teacher, cloning, guided student, evaluation, export."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from gsc_core.config.schema import from_dict, to_dict
from gsc_core.controller.settings import UNFITTED_TEMPLATES, Templates
from gsc_core.system.errors import InputError
from gsc_sim.engines.factory import MUJOCO, EngineFactory
from gsc_training.algorithms.cloning import (
    CloningStage,
    collect_demonstrations,
)
from gsc_training.algorithms.ppo_stages import GuidedStage, PpoStage, TeacherStage
from gsc_training.config.recipe import RECIPE_FILE, Recipe
from gsc_training.config.recipe_loader import load_recipe
from gsc_training.export.output_path import check_output_path
from gsc_training.export.policy_file import export_student
from gsc_training.models.networks import Teacher
from gsc_training.resources import distributed
from gsc_training.runs import checkpoint, pretrained
from gsc_training.runs.directory import (
    INIT_FILE,
    POLICY_FILE,
    TEACHER_FILE,
    TEMPLATES_FILE,
    create_student,
    create_teacher,
    load_cloned_weights,
    load_latest_student,
    open_run_directory,
)
from gsc_training.runs.memory_bound import check_memory
from gsc_training.runs.runner import get_checkpoint_path, run_stage
from gsc_training.task.reward_function import check_terms
from gsc_training.task.settings import TaskSettings
from gsc_training.task.tensors import get_torch_device
from gsc_training.templates import fit_templates

_INITIAL_OUTPUT_SCALE = 0.1  # a steering controller walks with zero actions


def train_policy(
    recipe: Recipe,
    run_directory: Path,
    teacher_name_or_path: str | None = None,
    init_name_or_directory: str | None = None,
    engine: EngineFactory = MUJOCO,
) -> Path:
    """Run the unfinished stages of `recipe` in `run_directory`, and return the policy's path.

    In a distributed run, rank 0 calls this function and the other ranks call `run_worker_rank`.
    """
    get_torch_device(engine.get_device())  # rejects an unusable device before any file is written
    is_stage_finished = {
        TeacherStage.name: teacher_name_or_path or (run_directory / TEACHER_FILE).exists(),
        CloningStage.name: get_checkpoint_path(run_directory, GuidedStage.name).exists(),
    }
    check_memory(recipe, [stage for stage, is_finished in is_stage_finished.items() if is_finished])
    _check_env_partition(recipe)
    pretrained_teacher = (
        pretrained.load_pretrained_teacher(teacher_name_or_path, recipe)
        if teacher_name_or_path
        else None
    )
    initial_state = (
        pretrained.load_initial_state(init_name_or_directory, recipe)
        if init_name_or_directory
        else None
    )
    check_terms(recipe.task.custom_rewards, engine.get_device())
    with open_run_directory(run_directory, recipe):
        if initial_state:
            if any(run_directory.glob("*.checkpoint")) and not (run_directory / INIT_FILE).exists():
                raise InputError(
                    f"{run_directory} contains a run started without --init; choose a new --out"
                )
            pretrained.copy_teacher_to_run(initial_state, run_directory / INIT_FILE)
        if pretrained_teacher:
            pretrained.copy_teacher_to_run(pretrained_teacher, run_directory / TEACHER_FILE)
        if (run_directory / INIT_FILE).exists():
            initial_state = checkpoint.load_state(run_directory / INIT_FILE, "teacher")
        if not (run_directory / TEACHER_FILE).exists():
            _prepare_teacher(recipe, run_directory, initial_state, engine)
        _train_student(
            recipe, run_directory, initial_state["student"] if initial_state else None, engine
        )
        distributed.broadcast_object(None)  # stops the worker ranks
        export_run(run_directory, run_directory / POLICY_FILE)
    return run_directory / POLICY_FILE


def run_worker_rank() -> None:
    """Run each PPO stage that rank 0 broadcasts, until it broadcasts None."""
    stage_request: tuple[Callable[[], PpoStage], Path] | None
    while stage_request := distributed.broadcast_object(None):
        create_stage, run_directory = stage_request
        run_stage(create_stage(), run_directory)


def train_teacher(recipe: Recipe, run_directory: Path) -> Path:
    """Run only the template and teacher stages, and return the path of the teacher file."""
    check_terms(recipe.task.custom_rewards, MUJOCO.get_device())
    with open_run_directory(run_directory, recipe):
        if not (run_directory / TEACHER_FILE).exists():
            _prepare_teacher(recipe, run_directory, None, MUJOCO)
    return run_directory / TEACHER_FILE


def load_teacher(path: Path) -> tuple[Teacher, Recipe]:
    """Return the teacher stored in `path` and its recipe, including the fitted templates."""
    state = checkpoint.load_state(path, "teacher")
    recipe = _replace_templates(from_dict(Recipe, state["recipe"], path), state["templates"])
    teacher = create_teacher(recipe).requires_grad_(False)
    teacher.load_state_dict(state["actor"])
    return teacher, recipe


def export_run(run_directory: Path, output_path: Path) -> None:
    """Evaluate the latest student in `run_directory`, and write it to `output_path`."""
    check_output_path(output_path)
    if not (latest_student := load_latest_student(run_directory)):
        raise InputError(
            f"{run_directory} contains no student checkpoint; "
            "run `gsc train RECIPE --out DIR` first"
        )
    weights, transitions = latest_student
    recipe = load_recipe(str(run_directory / RECIPE_FILE))
    student = create_student(recipe)
    student.load_state_dict(weights)
    export_student(
        student,
        _apply_run_templates(recipe, run_directory).controller,
        recipe,
        transitions,
        output_path,
    )


def _prepare_teacher(
    recipe: Recipe, run_directory: Path, initial_state: dict[str, Any] | None, engine: EngineFactory
) -> None:
    """Fit the templates, and train the teacher if the recipe uses one."""
    path = run_directory / TEMPLATES_FILE
    if not path.exists():
        checkpoint.save_state(path, "templates", _resolve_templates(recipe, initial_state))
    if not recipe.needs_teacher:
        return
    state = {"recipe": to_dict(recipe), "templates": checkpoint.load_state(path, "templates")}

    torch.manual_seed(recipe.seed)
    teacher = create_teacher(recipe)
    if initial_state:
        teacher.load_state_dict(initial_state["actor"])
        state["init_transitions"] = initial_state["transitions"]
    elif recipe.controller.steering.enabled:
        for weights in teacher.mlp.layers[-1].parameters():
            weights.data *= _INITIAL_OUTPUT_SCALE
    fitted_recipe = _replace_templates(recipe, state["templates"])
    critic_weights = initial_state["critic"] if initial_state else None
    stage = _run_on_all_ranks(
        partial(TeacherStage, fitted_recipe, teacher, critic_weights, engine), run_directory
    )
    networks = {"actor": teacher.state_dict(), "critic": stage.agent.critic.state_dict()}
    checkpoint.save_state(run_directory / TEACHER_FILE, "teacher", state | networks)


def _train_student(
    recipe: Recipe, run_directory: Path, weights: dict[str, Any] | None, engine: EngineFactory
) -> None:
    recipe = _apply_run_templates(recipe, run_directory)
    teacher = load_teacher(run_directory / TEACHER_FILE)[0] if recipe.needs_teacher else None
    torch.manual_seed(recipe.seed)
    student = create_student(recipe)
    cloned_weights = load_cloned_weights(run_directory)
    if weights := cloned_weights or weights:
        student.load_state_dict(weights)
    if recipe.cloning and teacher and not cloned_weights:
        symmetry_settings = recipe.controller if recipe.student.symmetric else None
        demonstrations = collect_demonstrations(recipe, teacher, engine)
        with distributed.run_as_single_rank():
            run_stage(
                CloningStage(recipe.cloning, student, demonstrations, symmetry_settings),
                run_directory,
            )
        teacher.cpu()  # the teacher is broadcast to the other ranks
        del demonstrations
    if not recipe.guided.updates:
        return
    inherits_critic = recipe.guided.inherit_critic
    critic_weights = (
        checkpoint.load_state(run_directory / TEACHER_FILE, "teacher")["critic"]
        if inherits_critic
        else None
    )
    torch.manual_seed(recipe.seed)
    _run_on_all_ranks(
        partial(GuidedStage, recipe, student, teacher, critic_weights, engine), run_directory
    )


def _run_on_all_ranks(create_stage: Callable[[], PpoStage], run_directory: Path) -> PpoStage:
    distributed.broadcast_object((create_stage, run_directory))
    run_stage(stage := create_stage(), run_directory)
    return stage


def _check_env_partition(recipe: Recipe) -> None:
    """Raise InputError unless each PPO stage's environments divide validly among the ranks."""
    world_size = distributed.get_world_size()
    for stage_name, settings in (("teacher", recipe.teacher), ("guided", recipe.guided)):
        envs_per_rank, remainder = divmod(settings.robots, world_size)
        loses_terrain = any(
            _count_terrains(task, envs_per_rank) < _count_terrains(task, settings.robots)
            for task in settings.list_tasks(recipe.task)
        )
        if remainder or envs_per_rank < settings.ppo.minibatches or loses_terrain:
            raise InputError(
                f"{stage_name}.robots ({settings.robots}) cannot be divided among "
                f"{world_size} ranks; expected an equal count for each rank, with one robot "
                f"for each terrain and at least ppo.minibatches ({settings.ppo.minibatches}) robots"
            )


def _count_terrains(task: TaskSettings, num_envs: int) -> int:
    return sum(map(bool, task.count_envs_per_terrain(num_envs)))


def _apply_run_templates(recipe: Recipe, run_directory: Path) -> Recipe:
    """Return `recipe` with the templates that are stored in `run_directory`."""
    if (run_directory / TEACHER_FILE).exists():
        return _replace_templates(
            recipe, checkpoint.load_state(run_directory / TEACHER_FILE, "teacher")["templates"]
        )
    return _replace_templates(
        recipe, checkpoint.load_state(run_directory / TEMPLATES_FILE, "templates")
    )


def _resolve_templates(recipe: Recipe, initial_state: dict[str, Any] | None) -> dict[str, Any]:
    """Return the templates of `recipe` if it has any, else of `initial_state`, else a new fit."""
    if recipe.controller.templates != UNFITTED_TEMPLATES:
        return to_dict(recipe.controller.templates)
    if initial_state:
        return dict(initial_state["templates"])
    return to_dict(fit_templates(recipe.templates, recipe.task, recipe.controller, recipe.seed))


def _replace_templates(recipe: Recipe, stored_templates: dict[str, Any]) -> Recipe:
    templates = from_dict(Templates, stored_templates, "stored templates")
    return replace(recipe, controller=replace(recipe.controller, templates=templates))
