"""The `gsc` command. A verb's module is imported only when that verb runs."""

import atexit
import contextlib
import gc
import importlib
import json
import keyword
import logging
import os
import sys
from collections.abc import Sequence

from gsc_cli.arguments import parse_arguments
from gsc_core.system.errors import InputError, RunError
from gsc_core.system.files import describe_os_error
from gsc_core.system.process import run_and_exit

logger = logging.getLogger(__name__)

_TRAINING_MODULES = ("torch", "onnx", "onnxscript", "tensorboard", "matplotlib", "gymnasium")
_MODULES_BY_REQUIREMENT = {
    "ROS 2 and the built workspace; `./run gsc ...` in a checkout sets both up": (
        "ament_index_python",
        "gsc_bringup",
        "gsc_cpg_controller",
        "gsc_interfaces",
        "rclpy",
    ),
    "MuJoCo, which the robot profile omits": ("mujoco", "joblib"),
    "Plotly and PyArrow, which the robot profile omits": ("plotly", "pyarrow"),
    "SciPy, which the robot profile omits": ("scipy",),
    'the `train` extra (`pip install ".[train]"` in a checkout), or the full profile': (
        _TRAINING_MODULES
    ),
    'the `warp` extra (`pip install ".[warp]"` in a checkout), or `GSC_WARP=1 ./run`': (
        "mujoco_warp",
        "warp",
    ),
    'the `bench` extra (`pip install ".[bench]"` in a checkout), or the full profile': (
        "rsl_rl",
        "tensordict",
    ),
}
_INTERRUPTED_STATUS = 130


def run(argv: Sequence[str] | None = None) -> int:
    """Run the verb in `argv`, print its outcome, and return the exit status."""
    verb, settings, as_json = parse_arguments(sys.argv[1:] if argv is None else argv)
    if "TORCHELASTIC_RUN_ID" in os.environ and verb != "train":
        raise InputError(f"only `gsc train` runs under torchrun, not `{verb}`")
    try:
        with contextlib.redirect_stdout(sys.stderr):
            module_name = f"{verb}_" if keyword.iskeyword(verb) else verb
            outcome = importlib.import_module(f"gsc_cli.verbs.{module_name}").run_command(settings)
    except ModuleNotFoundError as error:
        if error.name in _TRAINING_MODULES and (script := os.environ.get("GSC_RUN_SCRIPT")):
            # `./run` installs torch on first use, and then unsets GSC_RUN_SCRIPT.
            os.execve(script, [script, *sys.argv], os.environ | {"GSC_TORCH": "1"})
        for requirement, modules in _MODULES_BY_REQUIREMENT.items():
            if (error.name or "").partition(".")[0] in modules:
                raise RunError(f"`gsc {verb}` needs {requirement}") from None
        raise
    except (FileExistsError, FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise InputError(describe_os_error(error)) from None
    except OSError as error:
        raise RunError(describe_os_error(error, getattr(settings, "out", None))) from None
    except MemoryError as error:
        raise RunError(str(error)) from None
    except KeyboardInterrupt:
        logger.info("interrupted")
        return _INTERRUPTED_STATUS
    text = json.dumps(outcome.data) if as_json and outcome.data is not None else outcome.text
    if text:
        sys.stdout.write(f"{text}\n")  # in one write, before `| head` can close the pipe
    return int(outcome.status)


def _skip_final_collection() -> None:
    # torch's GPU build loads Triton, which would report the frozen objects as leaks.
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    # Imports create many long-lived objects; the default threshold would cost 1/6 of start-up.
    gc.set_threshold(10_000)
    atexit.register(_skip_final_collection)
    run_and_exit(run)
