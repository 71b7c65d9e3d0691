"""Tests the adaptive gait: its lift, stepping, heading hold and body pose."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation

from gsc_core.controller import cpg
from gsc_core.controller.body_pose import MAX_TILT_RAD, set_body_pose
from gsc_core.controller.cpg_state import CpgState
from gsc_core.controller.settings import (
    AdaptiveSettings,
    BalanceSettings,
    ContactSettings,
    ControllerSettings,
    FootSettings,
    SteeringSettings,
)
from gsc_core.robot.kinematics import get_hip_position_b
from gsc_core.robot.state import BodyState

MIN_LIFT_M = 0.06
SETTINGS = ControllerSettings(
    steering=SteeringSettings(enabled=True),
    adaptive=AdaptiveSettings(enabled=True),
    feet=FootSettings(lift_m=MIN_LIFT_M, push_m=0.0, body_height_m=0.31),
    contact=ContactSettings(search_limit_m=0, support_limit_m=0),
    balance=BalanceSettings(brace_limit_m=0, level_limit_m=0, incline_limit=0),
)
PACKED = SETTINGS.pack()


class IdealRobot:
    """Joints that reach their targets, on a body whose motion the test prescribes."""

    def __init__(self):
        self.gait, self.body, self.heading_rad = CpgState.zeros(), BodyState.zeros(), 0.0
        cpg.reset_cpg(self.gait, PACKED)

    def run(self, seconds, command=(0, 0, 0), velocity=None, yaw_drift_rad_s=0.0, policy=None):
        """Return the foot targets of each policy step, with the shape (steps, 4, 3)."""
        gait, body, targets_h = self.gait, self.body, []
        for _ in range(round(100 * seconds)):
            ramped = gait.steering.command
            body.linear_velocity_b = [*(ramped[:2] if velocity is None else velocity), 0]
            body.angular_velocity_b = [0, 0, ramped[2] + yaw_drift_rad_s]
            self.heading_rad += 0.01 * body.angular_velocity_b[2]
            body.orientation = [np.cos(self.heading_rad / 2), 0, 0, np.sin(self.heading_rad / 2)]
            body.dq, body.q = (gait.q_target - body.q) / 0.01, gait.q_target
            cpg.update_measurements(gait, PACKED, body)
            if policy:
                cpg.apply_action(gait, PACKED, np.float32(policy(gait)))
            for _ in range(10):
                cpg.advance_cpg(gait, PACKED, np.array(command, float))
            targets_h.append(gait.foot_target_h.copy())
        return np.array(targets_h)


def measure_lifts_m(targets_h):
    return np.ptp(targets_h[..., 2], axis=0)


def test_adaptive_gait_requires_steering():
    with pytest.raises(ValueError, match=r"requires steering\.enabled"):
        ControllerSettings(adaptive=AdaptiveSettings(enabled=True))


def test_feet_step_only_while_commanded():
    robot = IdealRobot()
    robot.run(0.3)  # the envelope fades in
    assert np.ptp(robot.run(1.0), axis=0).max() == 0
    assert measure_lifts_m(robot.run(1.0, (0.05, 0, 0))) == pytest.approx(MIN_LIFT_M, abs=0.002)
    robot.run(0.8)
    assert np.ptp(robot.run(1.0), axis=0).max() < 1e-9
    assert np.ptp(robot.run(1.0, (1e-4, 0, 1e-4)), axis=0).max() < 1e-4


@pytest.mark.parametrize(("speed_m_s", "should_step"), [(0.2, False), (0.8, True)])
def test_push_starts_steps_toward_its_direction(speed_m_s, should_step):
    robot = IdealRobot()
    resting_h = robot.run(0.5)[-1]
    targets_h = robot.run(0.4, velocity=(0, speed_m_s))
    assert (measure_lifts_m(targets_h).min() > 0.03) == should_step
    assert ((targets_h - resting_h)[..., 1].max(axis=0).min() > 0.03) == should_step


@settings(max_examples=10, derandomize=True, deadline=None)
@given(arrays(float, 4, elements=st.floats(-4, 4)))
def test_no_action_cancels_the_lift(stance_heights):
    def cancel_lift(gait):
        is_swinging = gait.phase.sin_phase > 0.2
        heights = np.where(is_swinging, -4, stance_heights)
        return np.r_[[-4] * 4, np.zeros(12), heights]

    robot, rises_m = IdealRobot(), []
    robot.run(1.0, (0.5, 0, 0), policy=cancel_lift)
    phases_rad, heights_m = [], []
    for _ in range(45):
        heights_m.append(robot.run(0.01, (0.5, 0, 0), policy=cancel_lift)[0, :, 2])
        phases_rad.append(robot.gait.phase.phase_rad.copy())
    for leg_phases_rad, leg_heights_m in zip(
        np.transpose(phases_rad), np.transpose(heights_m), strict=True
    ):
        apex, stance = (np.abs(leg_phases_rad - p * np.pi).argmin() for p in (0.5, 1.75))
        rises_m.append(leg_heights_m[apex] - leg_heights_m[stance])
    assert min(rises_m) > 0.85 * MIN_LIFT_M


@pytest.mark.parametrize("yaw_drift_rad_s", [-0.05, 0.03])
def test_heading_is_held_after_a_turn(yaw_drift_rad_s):
    robot = IdealRobot()
    robot.run(3.2, (0.5, 0, 1.0))  # passes the wrap at pi
    robot.run(0.4, (0.5, 0, 0))
    held_rad = robot.heading_rad
    assert held_rad == pytest.approx(3.2, abs=0.05)
    robot.run(5.0, (0.5, 0, 0), yaw_drift_rad_s=yaw_drift_rad_s)
    # The steady-state error of a proportional controller.
    expected_rad = yaw_drift_rad_s / SETTINGS.adaptive.heading_gain_1_s
    assert robot.heading_rad - held_rad == pytest.approx(expected_rad, abs=0.005)


def test_negligible_yaw_command_keeps_the_heading_hold():
    robot = IdealRobot()
    robot.run(5.0, (0.5, 0, 1e-4), yaw_drift_rad_s=0.05)
    assert robot.heading_rad == pytest.approx(0.05 / SETTINGS.adaptive.heading_gain_1_s, abs=0.005)


def test_robot_turned_at_rest_keeps_its_new_heading():
    robot = IdealRobot()
    robot.run(1.0, (0.5, 0, 0))
    robot.run(1.5)
    robot.heading_rad = 0.7
    robot.run(0.1)
    robot.run(2.0, (0.5, 0, 0))
    assert robot.heading_rad == pytest.approx(0.7, abs=1e-6)


@pytest.mark.parametrize(
    ("requested", "expected"),
    [
        ((0.3, 0.2, -0.15), (0.3, 0.2, -0.15)),
        ((0.5, -1.0, 1.0), (0.33, -MAX_TILT_RAD, MAX_TILT_RAD)),
        ((0.1, 0.0, 0.0), (0.2, 0.0, 0.0)),
        ((np.nan, np.nan, 0.1), (0.31, 0.0, 0.1)),
    ],
)
def test_body_pose_leaves_the_feet_in_place(requested, expected):
    robot, hips_b = IdealRobot(), np.array([get_hip_position_b(leg) for leg in range(4)])
    neutral_b = hips_b + robot.run(0.5)[-1]
    set_body_pose(robot.gait.body_pose, PACKED.feet, *requested)
    posed_b = hips_b + robot.run(2.0)[-1]
    height_m, roll_rad, pitch_rad = expected
    feet_w = Rotation.from_euler("xy", [roll_rad, pitch_rad]).apply(posed_b)
    assert feet_w == pytest.approx(np.add(neutral_b, [0, 0, 0.31 - height_m]), abs=1e-4)


def test_walking_keeps_the_height_and_drops_the_tilt():
    robot = IdealRobot()
    set_body_pose(robot.gait.body_pose, PACKED.feet, 0.25, 0.2, 0.2)
    robot.run(1.0)
    robot.run(1.0, (0.5, 0, 0))
    stance_heights_m = robot.run(0.5, (0.5, 0, 0))[..., 2].min(axis=0)
    assert stance_heights_m == pytest.approx(-0.25, abs=1e-3)
