"""Compares the reported position, foot sensor failures and contact flags with ground truth."""

import numpy as np
import pytest

from gsc_core.runtime.inputs import SafetyLimits
from gsc_core.supervisor.states import Request, State
from sim_operator import SimOperator


def record_walk(speed_m_s, seconds, **options):
    """Return the reported and true positions, and the failure flags, at 10 Hz."""
    operator = SimOperator(policy="default", **options)
    status, truth = operator.simulation.control_loop.status, operator.truth
    origin_w = truth.position_w - status.position_w
    operator.walk((speed_m_s, 0, 0), 0.1)
    samples = []
    for _ in range(10 * seconds):
        operator.run(0.1)
        failed = status.foot_sensor_failed.copy()
        samples.append((status.position_w.copy(), truth.position_w - origin_w, failed))
    return (np.array(column) for column in zip(*samples, strict=True))


@pytest.mark.parametrize(
    ("terrain", "seed", "max_error_m"), [("flat", 0, 0.01), ("rough:0.06", 1, 0.07)]
)
def test_level_walk_reports_true_position_and_no_failed_sensor(terrain, seed, max_error_m):
    reported_w, true_w, failed = record_walk(1.0, 10, terrain=terrain, seed=seed)
    assert np.abs(reported_w - true_w)[:, 2].max() < max_error_m
    true_distance_m = np.linalg.norm(true_w[-1, :2])
    assert np.linalg.norm(reported_w[-1, :2]) == pytest.approx(true_distance_m, rel=0.015)
    assert np.count_nonzero(failed) == 0


@pytest.mark.parametrize("terrain", ["slope:10", "flight:0.08"])
def test_reported_height_follows_climb(terrain):
    reported_w, true_w, _ = record_walk(0.5, 10, terrain=terrain, seed=4)
    assert true_w[-1, 2] > 0.4
    assert reported_w[-1, 2] == pytest.approx(true_w[-1, 2], rel=0.15)


def test_backward_walk_reports_true_distance():
    reported_w, true_w, _ = record_walk(-0.6, 6)
    assert reported_w[-1, 0] == pytest.approx(true_w[-1, 0], rel=0.015)


def test_reported_height_is_correct_after_standing_up_with_unknown_imu_bias():
    operator = SimOperator(terrain="rough:0.06", seed=1042)
    status = operator.simulation.control_loop.status
    operator.run(1.4)
    assert operator.estimator.bias.averaging_s == 0  # the robot still slides on a bump
    origin_m = operator.truth.position_w[2] - status.position_w[2]
    operator.stand()
    assert status.position_w[2] == pytest.approx(operator.truth.position_w[2] - origin_m, abs=0.04)


def test_reported_height_keeps_a_single_step():
    reported_w, true_w, _ = record_walk(0.6, 10, terrain="flight:0.12:0.3:1", seed=4)
    assert true_w[-1, 2] - true_w[0, 2] > 0.1
    assert reported_w[-1, 2] == pytest.approx(true_w[-1, 2], abs=0.03)


def test_knee_on_a_bump_is_not_reported_as_failed_sensor():
    operator, failures = SimOperator(policy="default", terrain="rough:0.06", seed=126), []
    status = operator.simulation.control_loop.status
    operator.simulation.observers.append(lambda _: failures.append(status.foot_sensor_failed.any()))
    operator.run(1.4)
    operator.stand()
    assert operator.estimator.foot_sensors.residual_n2.max() > 30**2  # the knee carried the load
    operator.walk((1, 0, 0), 2)
    assert not any(failures)


def test_failed_sensors_are_reported_in_a_slow_walk_and_after_it():
    operator = SimOperator(policy="default")
    status = operator.simulation.control_loop.status
    operator.simulation.inject_fault("dead-foot-sensor")
    operator.simulation.inject_fault("stuck-foot-sensor")
    operator.walk((0.1, 0, 0), 2)
    assert status.foot_sensor_failed.tolist() == [1, 0, 0, 1]
    assert operator.send_request(Request.STAND, 2) == State.STANDING
    assert status.foot_sensor_failed.tolist() == [1, 0, 0, 1]


def test_reported_position_is_constant_while_lying_on_rough_ground():
    operator = SimOperator(terrain="rough:0.06", seed=21)
    operator.run(1.5)
    assert np.abs(operator.simulation.control_loop.status.position_w).max() < 0.01


def test_suspended_robot_records_no_contact():
    operator = SimOperator(suspended=True, safety_limits=SafetyLimits(suspended=True))
    operator.stand()
    control_loop = operator.simulation.control_loop
    assert control_loop.tick_record.contact.tolist() == [0, 0, 0, 0]
