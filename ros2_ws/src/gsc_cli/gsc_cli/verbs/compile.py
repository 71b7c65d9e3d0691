"""`gsc compile` fills the kernel cache, so that the first run starts as fast as a later one."""

import importlib.util
import time

from gsc_cli.verbs import Outcome
from gsc_core.config.commands import CompileOptions
from gsc_core.config.option_groups import VirtualGo2Options
from gsc_core.runtime import warm_up


def run_command(_: CompileOptions) -> Outcome:
    start_s = time.monotonic()
    with warm_up.compile_control_loop_concurrently():
        if importlib.util.find_spec("mujoco"):  # the robot profile omits it
            _compile_simulator()
        warm_up.warm_up_controller_node()
    warm_up.warm_up_realtime_process()
    warm_up.warm_up_api_controller()
    seconds = time.monotonic() - start_s
    return Outcome({"seconds": seconds}, f"the kernels are in the cache, after {seconds:.1f} s")


def _compile_simulator() -> None:
    from gsc_sim.go2.robot import VirtualGo2
    from gsc_sim.go2.settings import Go2Settings
    from gsc_sim.terrain import make_terrain
    from gsc_sim.warm_up import warm_up_metrics, warm_up_robot_process

    settings = Go2Settings.from_options(VirtualGo2Options(), sport_mode=True)
    warm_up_robot_process(VirtualGo2(make_terrain("flat", 0), 0, settings))
    warm_up_metrics()
