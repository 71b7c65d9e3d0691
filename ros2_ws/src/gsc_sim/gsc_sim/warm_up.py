"""Calls each kernel of the simulator's processes once, so that none compiles in real time."""

import numpy as np

from gsc_core.unitree.codec import is_response_to
from gsc_core.unitree.remote import decode_remote
from gsc_sim.engines.base import GroundTruth
from gsc_sim.go2.robot import VirtualGo2
from gsc_sim.metrics import MetricSums, add_sample, has_fallen, has_toppled


def warm_up_robot_process(robot: VirtualGo2) -> None:
    """Prepare the kernels of the link. Creating `robot` has run those of its step and reset."""
    is_response_to(robot.state_bytes, robot.state_bytes)
    decode_remote(robot.state.frame.remote)


def warm_up_metrics() -> None:
    """Prepare the kernels of a run's metrics, which are all that the bridge node calls."""
    truth = GroundTruth.zeros()
    add_sample(MetricSums.zeros(), truth, np.zeros(3), 0.0)
    has_fallen(truth)
    has_toppled(truth)
