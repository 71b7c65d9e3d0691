"""The settings class of each `gsc` verb. The docstring of a class is the help of its verb."""

from pathlib import Path

from gsc_core.config import option_groups as groups
from gsc_core.config.converters import Number, Numbers, OneOf, parse_bool, parse_path
from gsc_core.config.options import REQUIRED, Options, option
from gsc_core.config.seeds import MAX_SEED

DEFAULT_BENCHMARK_NAMES = (
    *("tick", "jitter", "policy-latency"),
    *("env-step", "learner", "scaling", "analyze"),
)
BENCHMARK_NAMES = (*DEFAULT_BENCHMARK_NAMES, "time-to-policy")
SUITE_NAMES = ("gait", "rough", "stairs", "stops", "pushes", "slopes", "flaws")


class SimulationOptions(
    groups.PolicyOptions,
    groups.VelocityOptions,
    groups.VirtualGo2Options,
    groups.CalibrationOptions,
    groups.EngineOptions,
    groups.FaultOptions,
    groups.RecordOptions,
    groups.ViewerOptions,
):
    """Configure a walk of the virtual Go2, for `sim` and `play`."""

    seconds: float | None = option(
        None,
        f"the duration of the walk; if unset, {groups.DEFAULT_WALK_S}, "
        "or until Ctrl-C with the viewer",
        groups.DURATION,
        "S",
    )

    @property
    def walk_duration_s(self) -> float:
        """The duration of the walk, which by default outlasts opening the viewer in a browser."""
        return float(self.seconds or (groups.DAY_S if self.viewer else groups.DEFAULT_WALK_S))


class SimOptions(SimulationOptions, groups.VirtualLinkOptions, groups.GraphOptions):
    """Run the ROS graph against the virtual Go2."""

    lockstep: bool | None = option(
        None,
        "use simulated time, so that load changes no result; if unset, only with isaacgym",
        parse_bool,
    )
    teleop: bool = option(False, "stand up, then follow an operator until Ctrl-C", parse_bool)


class Go2Options(
    groups.LinkOptions,
    groups.SafetyOptions,
    groups.RobotFileOptions,
    groups.GraphOptions,
    groups.DiscoveryOptions,
):
    """Run the ROS graph against a robot."""

    unproven: bool = option(False, "allow a policy with no evaluation or a failed one", parse_bool)
    restore: str | None = option(
        None,
        "only hand the robot back to its built-in controller, in its last mode or a reported MODE",
        str.lower,
        "[MODE]",
        allow_empty=True,
        cli_only=True,
    )


class TeleopOptions(groups.DiscoveryOptions):
    """Drive a running graph from the keyboard."""

    namespace: str = option("", "the namespace of the graph's nodes", str, "NAME")


class RehearseOptions(Options):
    """Operate the remote and the harness of a running virtual Go2."""

    actions: tuple[str, ...] = option(
        (),
        "in order: keys to press, such as L2+Up; forward or centre for the left stick; "
        "off or on for the remote; raise or lower for the harness; "
        "topple to turn the robot onto its back",
        str.lower,
        "ACTION",
        positional=True,
        variadic=True,
    )
    namespace: str = option("", "the namespace of the graph's nodes", str, "NAME")


class DoctorOptions(groups.LinkOptions, groups.PolicyOptions):
    """Check this computer, and the robot if an interface is given."""


class CompileOptions(Options):
    """Compile the kernels of go2, sim and play now, instead of on their first use."""


class PlayOptions(SimulationOptions):
    """Run the controller and the virtual Go2 in one process, repeatably and fast."""

    video: str | None = option(None, "render the run as .mp4, .webm, .webp or .gif", str, "FILE")


class EvalOptions(
    groups.PolicyOptions,
    groups.TerrainOptions,
    groups.RobotModelOptions,
    groups.RobotFileOptions,
    groups.BatchEngineOptions,
):
    """Evaluate a policy on many robots."""

    command: groups.Velocity | None = option(
        None,
        "a fixed velocity command in m/s, m/s and rad/s; if unset, 0.6 to 1.2 m/s forward",
        groups.VELOCITY,
        "VX VY WZ",
    )
    seconds: float = option(20.0, "the duration of the walk", groups.DURATION, "S")
    robots: int = option(128, "the number of robots", Number(int, 1, 65536), "N")
    noise: str = option(
        "clean",
        "the noise profile; iid and persistent are the paper's disturbances",
        OneOf("clean", "iid", "persistent"),
        "PROFILE",
    )
    sensing: str = option(
        "direct",
        "direct is the simulator's state; estimated is a Go2's sensors through the estimator",
        groups.SENSING,
        "TYPE",
    )
    payload_kg: float | None = option(
        None,
        "the mass added to the trunk; if unset, the robot file's, or -1 to 6 kg",
        groups.PAYLOAD,
        "KG",
    )
    delay_ms: int | None = option(
        None,
        "the latency of a motor command; if unset, the robot file's, "
        "or 5 with estimated sensing and 0 otherwise",
        Number(int, 0, 60),
        "MS",
    )
    push: float = option(
        0.0, "the speed in m/s of a lateral push every 3 to 7 s", Number(float, 0, 10), "SPEED"
    )


class CompareOptions(groups.CalibrationOptions):
    """Compare policies side by side on the deployed stack; the same command resumes."""

    policies: tuple[str, ...] = option(
        REQUIRED, "default, paper, or a policy file", str, "POLICY", positional=True, variadic=True
    )
    out: Path = option(REQUIRED, "the output directory", parse_path, "DIR")
    only: tuple[str, ...] = option(
        (), "run only these suites", OneOf(*SUITE_NAMES), "SUITE", variadic=True
    )
    runs: int = option(4, "the runs of each policy in each scenario", Number(int, 1, 1000), "N")
    seed: int = option(0, "the seed of the first run", Number(int, 0, MAX_SEED), "N")
    video: bool = option(False, "render each policy's worst case", parse_bool)


class TrainOptions(groups.RobotFileOptions, groups.BatchEngineOptions):
    """Train a teacher and a student; the same command resumes the run."""

    recipe: str = option(
        REQUIRED,
        "default, default-gpu, quick, quick-student, paper, paper-small, smoke, or a YAML file",
        str,
        "RECIPE",
        positional=True,
    )
    out: Path = option(REQUIRED, "the run directory", parse_path, "DIR")
    teacher: str | None = option(
        None, "a trained teacher: default, paper-small, or a teacher.pt", str, "TEACHER"
    )
    init: str | None = option(
        None, "fine-tune from a run directory or a pretrained teacher", str, "SOURCE"
    )
    sensing: str | None = option(
        None, "the student's sensing; if unset, the recipe's", groups.SENSING, "TYPE"
    )


class ExportOptions(Options):
    """Evaluate a run's newest student and write it as a policy file."""

    run: Path = option(REQUIRED, "the run directory", parse_path, "DIR", positional=True)
    out: Path = option(REQUIRED, "the policy file to write", parse_path, "FILE")


class ImportOptions(Options):
    """Convert another project's joint-target policy to a policy file, and evaluate it."""

    model: Path = option(
        REQUIRED,
        "the network, as ONNX or TorchScript; loading TorchScript runs its code",
        parse_path,
        "MODEL",
        positional=True,
    )
    config: Path = option(
        REQUIRED, "unitree_rl_lab's deploy.yaml or rl_sar's config.yaml", parse_path, "FILE"
    )
    out: Path = option(REQUIRED, "the policy file to write", parse_path, "FILE")
    command_range: groups.Velocity | None = option(
        None,
        "the largest command in m/s, m/s and rad/s; if unset, deploy.yaml's, or 1 1 1 for rl_sar",
        Numbers(3, Number(float, 0, 10)),
        "VX VY WZ",
    )


class StudyOptions(Options):
    """Run the paper's experiments; the same command resumes the study."""

    out: Path = option(REQUIRED, "the study directory", parse_path, "DIR")
    scale: str | None = option(
        None,
        "the paper's size, a size for two cores, or a smoke test; "
        "if unset, the scale of the study directory, or small",
        OneOf("full", "small", "smoke"),
        "SCALE",
    )
    only: tuple[str, ...] = option(
        (), "run only these experiments, or report", str.lower, "NAME", variadic=True
    )
    method: tuple[str, ...] = option((), "further recipes to compare", str, "FILE", variadic=True)
    dry_run: bool = option(False, "only print the estimated cost", parse_bool)


class BagOptions(Options):
    """Select a robot in a bag."""

    namespace: str | None = option(
        None,
        "the namespace of the topics, if the bag has several robots",
        str,
        "NAME",
        allow_empty=True,
    )


class AnalyzeOptions(BagOptions):
    """Write a report, a summary and tables of the gait in bags."""

    bags: tuple[Path, ...] = option(
        REQUIRED,
        "a rosbag2 directory, or the file in it",
        parse_path,
        "BAG",
        positional=True,
        variadic=True,
    )
    out: Path = option(REQUIRED, "the output directory", parse_path, "DIR")


class IdentifyOptions(BagOptions):
    """Fit a robot's calibration and dynamics to its bags."""

    bags: tuple[Path, ...] = option(
        REQUIRED,
        "a bag of the robot suspended, standing or walking",
        parse_path,
        "BAG",
        positional=True,
        variadic=True,
    )
    out: Path = option(
        REQUIRED, "the robot file to write; its report has the suffix .html", parse_path, "FILE"
    )


class ReplayOptions(BagOptions):
    """Run a bag's inputs through the controller again."""

    bag: Path = option(
        REQUIRED, "a rosbag2 directory, or the file in it", parse_path, "BAG", positional=True
    )
    from_: float = option(
        0.0, "start at the last snapshot before this time", Number(float, 0, 10**9), "S"
    )
    policy: str | None = option(
        None, "show where this policy would have acted differently", str, "POLICY"
    )


class BenchOptions(Options):
    """Measure speed against a baseline."""

    names: tuple[str, ...] = option(
        (),
        "the benchmarks to run; if unset, all but time-to-policy, which trains three policies",
        OneOf(*BENCHMARK_NAMES),
        "NAME",
        positional=True,
        variadic=True,
    )


# `gsc VERB` passes its settings to `run` in gsc_cli.verbs.VERB, or in VERB_ for a Python keyword.
COMMANDS: dict[str, type[Options]] = {
    "sim": SimOptions,
    "go2": Go2Options,
    "teleop": TeleopOptions,
    "rehearse": RehearseOptions,
    "doctor": DoctorOptions,
    "compile": CompileOptions,
    "play": PlayOptions,
    "eval": EvalOptions,
    "compare": CompareOptions,
    "train": TrainOptions,
    "export": ExportOptions,
    "import": ImportOptions,
    "study": StudyOptions,
    "analyze": AnalyzeOptions,
    "identify": IdentifyOptions,
    "replay": ReplayOptions,
    "bench": BenchOptions,
}
