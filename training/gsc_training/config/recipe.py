"""The schema of a recipe, which holds every setting that affects the result of training."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from annotated_types import Gt, Lt

from gsc_core.config.schema import (
    Count,
    Fraction,
    NonNegative,
    NonNegativeInt,
    Positive,
    Seed,
    Settings,
    from_dict,
    to_dict,
)
from gsc_core.controller.observation import ObservationScales
from gsc_core.controller.settings import ControllerSettings
from gsc_sim.terrain import parse_terrain
from gsc_training.task.settings import (
    MAX_PHYSICS_STEP_S,
    Duration,
    Noise,
    PhysicsStep,
    RewardSettings,
    Sensing,
    TaskSettings,
    check_timing,
)

RECIPE_FILE = "resolved-recipe.yaml"  # in a run directory; unlikely to clash with a user's file

# A teacher is compatible with any recipe that equals its own in these sections.
TEACHER_SECTIONS = ("controller", "observation", "templates", "task", "teacher")


@dataclass(frozen=True)
class TemplateSettings(Settings):
    terrain: str = "flat"
    robots: Count = 32
    seconds: Duration = 4.0  # sampling time after the gait has settled
    ridge: Positive = 1e-3  # per sample
    covariance_floor: Positive = 1e-2  # epsilon of Eq. 5

    def __post_init__(self) -> None:
        parse_terrain(self.terrain)


@dataclass(frozen=True)
class PpoSettings(Settings):
    epochs: Count
    minibatches: Count
    actor_rate: Positive
    critic_rate: Positive
    target_kl: Positive | None  # None keeps the learning rates fixed
    entropy_weight: NonNegative
    max_gradient_norm: Positive  # applied to the actor and the critic separately
    clip: Positive = 0.2
    discount: Fraction = 0.99
    gae_lambda: Fraction = 0.95
    value_weight: NonNegative = 1.0
    precision: Literal["float32", "bfloat16"] = "float32"  # of the update's matrix products
    optimizer: Literal["adam", "muon"] = "adam"
    # Prevents the large advantages of difficult terrain from dominating those of easy terrain.
    normalize_by_terrain: bool = False


@dataclass(frozen=True)
class OnlineSettings(Settings):
    """The settings that the two PPO stages have in common."""

    robots: Count
    rollout_steps: Count
    physics_step_s: PhysicsStep
    critic: tuple[Count, ...]  # sizes of the hidden layers
    action_std: Positive
    ppo: PpoSettings
    sensing: Sensing = field(default=Sensing.DIRECT, kw_only=True)
    # Number of initial updates that use the longest physics step and direct sensing, for speed.
    coarse_updates: NonNegativeInt = field(default=0, kw_only=True)
    cool_down_share: Fraction = field(default=0.0, kw_only=True)  # final fraction of updates

    def __post_init__(self) -> None:
        if self.robots < max(self.ppo.minibatches, 2):
            raise ValueError(
                f"robots is {self.robots}; expected at least 2 "
                f"and at least ppo.minibatches ({self.ppo.minibatches})"
            )

    def get_physics_at(self, update: int) -> tuple[float, Sensing]:
        """Return the physics step, in seconds, and the sensing mode for `update`."""
        if update < self.coarse_updates:
            return MAX_PHYSICS_STEP_S, Sensing.DIRECT
        return self.physics_step_s, self.sensing

    def get_task_at(self, update: int, task: TaskSettings) -> TaskSettings:
        """Return `task` with the terrain that this stage uses at `update`."""
        return task

    def list_tasks(self, task: TaskSettings) -> list[TaskSettings]:
        """Return `task` with each of the terrains that this stage uses."""
        return [task]


@dataclass(frozen=True)
class TeacherSettings(OnlineSettings):
    actor: tuple[Count, ...]
    updates: Count
    learn_std: bool = False
    symmetric: bool = False


@dataclass(frozen=True)
class NetworkSettings(Settings):
    encoder: Count
    memory: NonNegativeInt  # hidden size of the GRU; 0 gives a feed-forward student
    head: tuple[Count, ...]
    bypass: bool = False  # adds a skip connection from the encoder to the head
    symmetric: bool = False


@dataclass(frozen=True)
class CloningSettings(Settings):
    robots: Annotated[int, Gt(1)]  # one sequence each
    steps: Count
    seed: Seed  # seeds the data; the recipe's seed initialises the network
    validation_share: Annotated[float, Gt(0), Lt(1)]
    batch_sequences: Count
    chunk_steps: Count
    epochs: Count
    patience: Count
    min_improvement: NonNegative
    rate: Positive
    weight_decay: NonNegative
    max_gradient_norm: Positive
    physics_step_s: PhysicsStep = 0.001
    noise: Noise = Noise.CLEAN
    action_std: NonNegative = 0.0  # noise on the teacher's actions, to demonstrate recovery
    optimizer: Literal["adamw", "muon"] = "adamw"  # Muon has no weight decay


@dataclass(frozen=True)
class Schedule(Settings):
    """A weight that moves linearly from `start` to `end` over `updates`, then stays constant."""

    start: NonNegative
    end: NonNegative
    updates: Count

    def get_weight_at(self, update: int) -> float:
        return self.start + (self.end - self.start) * min(update / self.updates, 1.0)


@dataclass(frozen=True)
class RewardStep(Settings):
    """Overrides of the reward settings that apply to the student from `from_update` on."""

    from_update: NonNegativeInt
    changes: dict[str, Any]


@dataclass(frozen=True)
class TerrainStep(Settings):
    """A mixture that replaces `task.terrain` for the student from `from_update` on."""

    from_update: NonNegativeInt
    terrain: tuple[dict[str, Any], ...]


@dataclass(frozen=True)
class GuidedSettings(OnlineSettings):
    noise: Noise
    warm_up_updates: NonNegativeInt  # these train only the critic
    joint_updates: NonNegativeInt
    guidance_weight: Schedule
    policy_weight: Schedule
    inherit_critic: bool = False  # initialise the critic from the teacher's
    reward_steps: tuple[RewardStep, ...] = ()
    terrain_steps: tuple[TerrainStep, ...] = ()

    @property
    def updates(self) -> int:
        return self.warm_up_updates + self.joint_updates

    def get_task_at(self, update: int, task: TaskSettings) -> TaskSettings:
        started_steps = [step for step in self.terrain_steps if step.from_update <= update]
        if not started_steps:
            return task
        return replace(task, terrain=max(started_steps, key=lambda step: step.from_update).terrain)

    def list_tasks(self, task: TaskSettings) -> list[TaskSettings]:
        return [task, *(replace(task, terrain=step.terrain) for step in self.terrain_steps)]

    def get_reward_at(self, update: int, reward: RewardSettings) -> RewardSettings:
        """Return `reward` with the changes of all reward steps up to `update` applied."""
        values = to_dict(reward)
        for step in sorted(self.reward_steps, key=lambda step: step.from_update):
            if step.from_update <= update:
                values |= step.changes
        return from_dict(RewardSettings, values, "guided.reward_steps")


@dataclass(frozen=True)
class EvaluationSettings(Settings):
    """The size of the acceptance test that ends a run."""

    robots: Count = 64
    seconds: Duration = 20.0


@dataclass(frozen=True)
class Recipe(Settings):
    seed: Seed
    teacher: TeacherSettings
    student: NetworkSettings
    cloning: CloningSettings | None  # None starts the student from random weights
    guided: GuidedSettings
    controller: ControllerSettings = ControllerSettings()
    observation: ObservationScales = ObservationScales()
    templates: TemplateSettings = TemplateSettings()
    task: TaskSettings = TaskSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    def __post_init__(self) -> None:
        for stage in (self.teacher, self.guided):
            for update in (0, stage.coarse_updates):
                check_timing(self.controller.hold_ticks, *stage.get_physics_at(update))
        if self.cloning:
            check_timing(self.controller.hold_ticks, self.cloning.physics_step_s, Sensing.DIRECT)
        elif not self.guided.joint_updates:
            raise ValueError("guided.joint_updates is 0; expected at least 1 if cloning is null")
        for step in self.guided.reward_steps:
            self.guided.get_reward_at(step.from_update, self.task.reward)
        self.guided.list_tasks(self.task)  # validates each terrain step
        teacher, student, guided = self.teacher, self.student, self.guided
        for name, start_update, update_count in (
            ("teacher.coarse_updates", teacher.coarse_updates, teacher.updates),
            ("guided.coarse_updates", guided.coarse_updates, guided.updates),
            *(("guided.reward_steps", s.from_update, guided.updates) for s in guided.reward_steps),
            *(
                ("guided.terrain_steps", s.from_update, guided.updates)
                for s in guided.terrain_steps
            ),
        ):
            if start_update and start_update >= update_count:
                raise ValueError(
                    f"{name}: update {start_update} is out of range; "
                    f"the stage has {update_count} updates"
                )
        if self.guided.inherit_critic and self.guided.critic != teacher.critic:
            raise ValueError(
                f"guided.inherit_critic requires guided.critic {list(guided.critic)} "
                f"to equal teacher.critic {list(teacher.critic)}"
            )
        student_layers = (student.encoder, student.memory, *student.head, *self.guided.critic)
        for name, symmetric, layers in (
            ("teacher", teacher.symmetric, teacher.actor + teacher.critic),
            ("student", student.symmetric, student_layers),
        ):
            if symmetric and any(size % 2 for size in layers):
                raise ValueError(
                    f"{name}.symmetric requires layers of even size; got {list(layers)}"
                )

    @property
    def needs_teacher(self) -> bool:
        guidance = self.guided.guidance_weight
        return bool(self.cloning or guidance.start or guidance.end or self.guided.inherit_critic)


def list_differences(old: Any, new: Any, key: str = "") -> list[str]:
    """Return a `key: old -> new` line for each setting that differs between two recipe dicts."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [f"{key}: {old} -> {new}"]
    return [
        line
        for name in old | new
        for line in list_differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    ]


def describe_section_changes(sections: Iterable[str], old: Recipe, new: Recipe) -> str:
    """Describe how `old` and `new` differ in `sections`; the result is empty if they are equal."""
    old_values, new_values = to_dict(old), to_dict(new)
    return "; ".join(
        line
        for name in sections
        for line in list_differences(old_values[name], new_values[name], name)
    )
