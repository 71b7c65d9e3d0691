import subprocess
import sys

# It reports the kernels that had to be compiled, as opposed to loaded from the cache.
FIRST_RUN_CODE = """
import gsc_go2
from gsc_core.jit.progress import PROGRESS
from gsc_core.runtime import warm_up

warm_up.warm_up_realtime_process()
warm_up.warm_up_controller_node()
simulation = gsc_go2.Simulation()
simulation.run(1.0)
simulation.request("stand")
print(simulation.run(0.1)["states"], PROGRESS.kernel_count)
"""


def test_first_run_after_compile_compiles_nothing():
    subprocess.run(["gsc", "compile"], check=True)
    output = subprocess.check_output([sys.executable, "-c", FIRST_RUN_CODE], text=True)
    assert output == "['passive', 'standing_up'] 0\n"
