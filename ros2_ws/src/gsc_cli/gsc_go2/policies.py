"""Load, evaluate, train, export and import policies.

gsc_training is imported on first use, because importing it sets environment variables for torch.
"""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NotRequired, TypedDict, cast

from gsc_core.config.commands import EvalOptions, ExportOptions, ImportOptions, TrainOptions
from gsc_core.config.robot_file import load_robot_file
from gsc_core.policy.inference import Policy
from gsc_core.policy.metadata import Evaluation
from gsc_core.runtime.controller import PolicySource, resolve_policy
from gsc_sim.engines.factory import EngineFactory

type PathLike = str | os.PathLike[str]


class EvalMetrics(TypedDict):
    """The keys of `gsc eval --json`, pooled over all robots. A mean with no samples is None.

    The optional keys are absent for an imported policy.
    """

    falls: int
    boundary_exits: int
    robot_minutes: float
    failure_rate: float  # per robot-minute
    success_share: float
    forward_velocity: float  # m/s
    tracking_rmse: float  # m/s
    yaw_rmse: float  # rad/s
    tilt_rms: float  # the sine of the tilt angle
    steady_tracking_rmse: float | None  # m/s
    steady_yaw_rmse: float | None  # rad/s
    cost_of_transport: float | None
    action_change_rms: NotRequired[float]
    executed_change_rms: NotRequired[float]
    action_saturation: NotRequired[float]
    low_support_share: NotRequired[float]
    support_rate_rms: NotRequired[float]  # m/s
    vertical_acceleration_rms: NotRequired[float]  # m/s^2
    peak_torque_nm: float


@dataclass(frozen=True)
class ExportResult:
    """A new policy file.

    Attributes:
        path: The ONNX file.
        evaluation: The acceptance test that is stored in the file. Its `figures` are metrics of
            `evaluate_policy`, and `get_failed_criteria()` explains a failure.
    """

    path: Path
    evaluation: Evaluation

    @property
    def passed(self) -> bool:
        """Whether the policy met every criterion that `gsc go2` requires."""
        return not self.evaluation.get_failed_criteria()


def load_policy(policy: PathLike = "default") -> Policy:
    """Load and validate a policy, which any number of controllers can then share.

    Args:
        policy: "default", "paper", or the path of a policy file.

    Returns:
        The policy. Its `info` holds the controller's settings, the trained command range and the
        stored evaluation.

    Raises:
        InputError: The file is missing or is not a valid policy.
    """
    return resolve_policy(policy)


def evaluate_policy(
    policy: PolicySource = EvalOptions.policy,
    *,
    terrain: str = EvalOptions.terrain,
    command: tuple[float, float, float] | None = None,
    seconds: float = EvalOptions.seconds,
    robots: int = EvalOptions.robots,
    seed: int = EvalOptions.seed,
    noise: str = EvalOptions.noise,
    sensing: str = EvalOptions.sensing,
    payload_kg: float | None = None,
    delay_ms: int | None = None,
    push: float = EvalOptions.push,
    robot_model: PathLike | None = None,
    robot_config: PathLike | None = None,
    engine: str = EvalOptions.engine,
    isaac_python: str | None = None,
) -> EvalMetrics:
    """Run a policy on many robots, as `gsc eval` does. A robot that falls is reset.

    Args:
        policy: "default", "paper", the path of a policy file, or a result of `load_policy`.
        terrain: A value of `--terrain`, such as "flat", "rough:0.06" or "slope:10".
        command: vx and vy in m/s, and the yaw rate in rad/s. None samples 0.6 to 1.2 m/s forward.
        seconds: The duration of each robot's walk, in s.
        robots: The number of robots.
        seed: The seed of the terrain, the robots and the noise.
        noise: "clean", or the paper's "iid" or "persistent" disturbances.
        sensing: "direct" for the simulator's state, or "estimated" for a Go2's sensors.
        payload_kg: The mass that is added to the trunk, in kg. None samples -1 to 6 kg.
        delay_ms: The latency of a motor command, in ms. None is 5 if estimated, and otherwise 0.
        push: The speed of a lateral push every 3 to 7 s, in m/s.
        robot_model: Another Go2 MJCF file.
        robot_config: A robot file, whose dynamics every robot has. `payload_kg` and `delay_ms`
            override it.
        engine: "mujoco", "warp" or "isaacgym".
        isaac_python: The Python 3.8 that has Isaac Gym.

    Returns:
        The metrics.

    Raises:
        InputError: An argument is invalid.
    """
    from gsc_training import evaluate
    from gsc_training.task.settings import Noise, Sensing

    options = EvalOptions.from_values(
        terrain=terrain,
        command=command,
        seconds=seconds,
        robots=robots,
        seed=seed,
        noise=noise,
        sensing=sensing,
        payload_kg=payload_kg,
        delay_ms=delay_ms,
        push=push,
        robot_model=robot_model,
        robot_config=robot_config,
        engine=engine,
        isaac_python=isaac_python,
    )
    config = evaluate.EvalConfig(
        options.terrain,
        options.robots,
        options.seconds,
        options.seed,
        Noise.from_name(options.noise),
        Sensing.from_name(options.sensing),
        options.command,
        options.payload_kg,
        None if options.delay_ms is None else options.delay_ms / 1000,
        options.push,
        options.robot_model,
        EngineFactory.from_options(options),
        robot=load_robot_file(options.robot_config),
    )
    batched_policy = resolve_policy(policy).clone(config.num_envs)
    return cast(EvalMetrics, evaluate.evaluate_policy(batched_policy, config))


def train_policy(
    recipe: PathLike,
    out: PathLike,
    *,
    teacher: PathLike | None = None,
    init: PathLike | None = None,
    sensing: str | None = None,
    robot_config: PathLike | None = None,
    engine: str = TrainOptions.engine,
    isaac_python: str | None = None,
) -> ExportResult:
    """Train a teacher and a student, as `gsc train` does. The same call resumes a run.

    Args:
        recipe: The name of a shipped recipe, such as "quick", or the path of a YAML file.
        out: The run directory.
        teacher: A trained teacher, which skips that stage: a shipped name or a teacher.pt.
        init: A run directory or a shipped teacher to fine-tune from.
        sensing: The student's sensing, "direct" or "estimated". None is the recipe's.
        robot_config: A robot file, on which the recipe's randomization is centred.
        engine: "mujoco", "warp" or "isaacgym".
        isaac_python: The Python 3.8 that has Isaac Gym.

    Returns:
        The policy file in `out`, and its acceptance test.

    Raises:
        InputError: An argument or the recipe is invalid, or `out` holds a different run.
    """
    from gsc_training import pipeline
    from gsc_training.config.robot_centring import centre_recipe
    from gsc_training.runs.recipe_selection import select_recipe
    from gsc_training.task.settings import Sensing

    options = TrainOptions.from_values(
        recipe=recipe,
        out=out,
        teacher=teacher,
        init=init,
        robot_config=robot_config,
        sensing=sensing,
        engine=engine,
        isaac_python=isaac_python,
    )
    engine_factory = EngineFactory.from_options(options)
    # A teacher file is valid only with the sizes that it was trained with.
    prefers_gpu_sizes = engine_factory.get_device().name == "cuda" and not options.teacher
    loaded_recipe = select_recipe(options.recipe, options.out, prefers_gpu_sizes)
    loaded_recipe = centre_recipe(loaded_recipe, load_robot_file(options.robot_config))
    if options.sensing:
        guided = replace(loaded_recipe.guided, sensing=Sensing.from_name(options.sensing))
        loaded_recipe = replace(loaded_recipe, guided=guided)
    return _read_result(
        pipeline.train_policy(
            loaded_recipe, options.out, options.teacher, options.init, engine_factory
        )
    )


def export_policy(run: PathLike, out: PathLike) -> ExportResult:
    """Evaluate a run's newest student and write it as a policy file, as `gsc export` does.

    Args:
        run: The run directory, which may be unfinished.
        out: The .onnx file to write, in an existing directory.

    Returns:
        The policy file, and its acceptance test.

    Raises:
        InputError: `run` has no student, or `out` is invalid.
    """
    from gsc_training.pipeline import export_run

    options = ExportOptions.from_values(run=run, out=out)
    export_run(options.run, options.out)
    return _read_result(options.out)


def import_policy(
    model: PathLike,
    config: PathLike,
    out: PathLike,
    *,
    command_range: tuple[float, float, float] | None = None,
) -> ExportResult:
    """Convert and evaluate another project's joint-target policy, as `gsc import` does.

    Args:
        model: The network, as ONNX or TorchScript. Loading TorchScript runs its code.
        config: The deploy.yaml of unitree_rl_lab, or the config.yaml of rl_sar.
        out: The .onnx file to write, in an existing directory.
        command_range: The largest magnitudes of vx and vy in m/s, and of the yaw rate in rad/s.
            None is the range in deploy.yaml, or 1 on each axis for rl_sar.

    Returns:
        The policy file, and its acceptance test.

    Raises:
        InputError: A file is invalid, or the configuration does not match the network.
        RunError: The converted TorchScript network does not match the original.
    """
    from gsc_training.importing.policy_file import write_imported_policy

    options = ImportOptions.from_values(
        model=model, config=config, out=out, command_range=command_range
    )
    write_imported_policy(options.model, options.config, options.out, options.command_range)
    return _read_result(options.out)


def _read_result(path: Path) -> ExportResult:
    evaluation = load_policy(path.resolve()).info.evaluation
    assert evaluation  # an export always stores one
    return ExportResult(path, evaluation)
