"""Converted policies against step-by-step references of each project's deployment."""

import collections
import subprocess
import sys

import numpy as np
import onnx
import pytest

from foreign_policy import (
    make_deploy_config,
    write_network,
    write_policy,
    write_trot_sources,
    write_yaml,
)
from gsc_core.policy.inference import PRETRAINED_POLICIES, load_policy
from gsc_core.robot.constants import JOINT_NAMES
from gsc_core.system.errors import InputError
from gsc_training.importing.policy_file import convert_policy

MOTOR_NAMES = [
    f"{leg}_{link}_joint" for leg in ("FR", "FL", "RR", "RL") for link in ("hip", "thigh", "calf")
]
STEP_COUNT = 40


def write_dense_network(directory, input_size, rng, opset=17):
    weights = rng.normal(0, input_size**-0.5, (input_size, 12))
    text = f"(float[1, {input_size}] obs) => (float[1, 12] actions) {{actions = MatMul(obs, w)}}"
    return write_network(directory / "model.onnx", text, opset, w=weights), weights


def split_observation(observation, joints):
    """Return the loop's observation by signal, with the joints in the network's order."""
    *vectors, q, dq = np.split(observation, [3, 6, 9, 12, 24])
    return *vectors, q[joints], dq[joints]


def sample_joint_order(rng):
    motors = rng.permutation(12).tolist()
    return motors, [JOINT_NAMES.index(MOTOR_NAMES[motor]) for motor in motors]


def make_rl_sar_config(**overrides):
    section = {
        "observations": ["commands", "ang_vel", "gravity_vec", "dof_pos", "dof_vel", "actions"],
        "clip_obs": 0.9,
        "rl_kp": list(range(20, 32)),
        "rl_kd": [0.5] * 12,
        "action_scale": [0.125, 0.25, 0.3] * 4,
        "ang_vel_scale": 0.25,
        "dof_pos_scale": 1.5,
        "dof_vel_scale": 0.05,
        "commands_scale": [2.0, 3.0, 0.25],
        "default_dof_pos": np.linspace(-1, 1, 12).tolist(),
        "joint_mapping": list(range(12)),
    }
    return {"go2/test": section | overrides}


def write_rl_sar_config(directory, **overrides):
    write_yaml(directory / "base.yaml", {"go2": {"dt": 0.005, "decimation": 4, "clip_obs": 50}})
    return write_yaml(directory / "test" / "config.yaml", make_rl_sar_config(**overrides))


@pytest.mark.parametrize("opset", [9, 11, 21])
@pytest.mark.parametrize("scale_first", [False, True])
@pytest.mark.parametrize("use_gym_history", [False, True])
def test_unitree_rl_lab_policy_matches_reference(tmp_path, use_gym_history, scale_first, opset):
    rng = np.random.default_rng(opset)
    motors, joints = sample_joint_order(rng)
    pose, offset, action_scale = rng.normal(0, 0.5, (3, 12))
    sizes = {"last_action": 12, "joint_pos_rel": 12, "base_ang_vel": 3, "gait_phase": 2}
    sizes |= {"velocity_commands": 3, "joint_vel_rel": 2, "projected_gravity": 3}
    terms = {
        name: {
            "params": {},
            "scale": rng.uniform(0.5, 2, size).tolist(),
            "clip": [-0.8, 0.9],
            "history_length": 3 if use_gym_history else int(rng.integers(1, 5)),
        }
        for name, size in sizes.items()
    }
    terms["gait_phase"]["params"] = {"period": 0.3}
    terms["joint_vel_rel"]["params"] = {"asset_cfg": {"joint_ids": [7, 2]}}
    action = {"scale": action_scale.tolist(), "offset": offset.tolist(), "clip": [[-1, 0.7]] * 12}
    config = make_deploy_config(
        {"scale_first": scale_first, "use_gym_history": use_gym_history} | terms,
        joint_ids_map=motors,
        default_joint_pos=pose.tolist(),
        actions={"JointPositionAction": action | {"joint_ids": slice(None)}},
    )
    input_size = sum(size * terms[name]["history_length"] for name, size in sizes.items())
    model_path, weights = write_dense_network(tmp_path, input_size, rng, opset)
    policy = load_policy(write_policy(model_path, write_yaml(tmp_path / "deploy.yaml", config)))

    def compute_terms(observation, last_action, phase_steps):
        _, gyro, gravity, command, q, dq = split_observation(observation, joints)
        angle_rad = 2 * np.pi * phase_steps * 0.02 / 0.3
        phase = np.array([np.sin(angle_rad), np.cos(angle_rad)])
        signals = (last_action, q - pose, gyro, phase, command, dq[[7, 2]], gravity)
        for term, signal in zip(terms.values(), signals, strict=True):
            yield (
                np.clip(signal * term["scale"], -0.8, 0.9)
                if scale_first
                else np.clip(signal, -0.8, 0.9) * term["scale"]
            )

    for walk_id in (1, 2):  # the second walk must start from a new history
        observations, last_action = np.float32(rng.normal(size=(STEP_COUNT, 36))), np.zeros(12)
        lengths = [term["history_length"] for term in terms.values()]
        histories = [
            collections.deque([values] * length, length)
            for values, length in zip(
                compute_terms(observations[0], last_action, 1), lengths, strict=True
            )
        ]
        for step, observation in enumerate(observations):
            frame = compute_terms(observation, last_action, step + 2)
            for history, values in zip(histories, frame, strict=True):
                history.append(values)
            rows = zip(*histories, strict=True) if use_gym_history else histories
            last_action = np.concatenate([np.concatenate(row) for row in rows]) @ weights
            expected = np.clip(last_action * action_scale + offset, -1, 0.7)
            targets = policy.infer_action(walk_id, observation)
            np.testing.assert_allclose(targets[joints], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("ages", "priority"), [([], "time"), ([0, 1, 2], "time"), ([4, 0, 2], "term")]
)
def test_rl_sar_policy_matches_reference(tmp_path, ages, priority):
    rng = np.random.default_rng(0)
    motors, joints = sample_joint_order(rng)
    config_path = write_rl_sar_config(
        tmp_path,
        joint_mapping=motors,
        observations_history=ages,
        observations_history_priority=priority,
        clip_actions_lower=[-0.3] * 12,
        clip_actions_upper=[0.4] * 12,
    )
    model_path, weights = write_dense_network(tmp_path, 45 * max(len(ages), 1), rng)
    policy = load_policy(write_policy(model_path, config_path))
    pose, action, frames = np.linspace(-1, 1, 12), np.zeros(12), [np.zeros(45)] * 5
    for observation in np.float32(rng.normal(size=(STEP_COUNT, 36))):
        _, gyro, gravity, command, q, dq = split_observation(observation, joints)
        frame = np.r_[command * [2, 3, 0.25], gyro / 4, gravity, 1.5 * (q - pose), dq / 20, action]
        frames.insert(0, np.clip(frame, -0.9, 0.9))
        history = np.array([frames[age] for age in ages or [0]])
        blocks = np.hsplit(history, [3, 6, 9, 21, 33]) if priority == "term" else [history]
        action = np.clip(np.concatenate(blocks, axis=None) @ weights, -0.3, 0.4)
        expected = pose + action * ([0.125, 0.25, 0.3] * 4)
        np.testing.assert_allclose(policy.infer_action(1, observation)[joints], expected, atol=1e-4)
    assert np.take(policy.info.joint_target.kp_nm_rad, joints).tolist() == list(range(20, 32))
    assert policy.interface.period_s == 0.02


def test_deploy_yaml_gains_are_in_motor_order(tmp_path):
    motors, _ = sample_joint_order(np.random.default_rng(0))
    sources = write_trot_sources(tmp_path, joint_ids_map=motors, stiffness=list(range(20, 32)))
    kp_nm_rad = load_policy(write_policy(*sources)).info.joint_target.kp_nm_rad
    assert list(kp_nm_rad) == [20 + MOTOR_NAMES.index(name) for name in JOINT_NAMES]


def test_recurrent_state_and_observation_groups_are_routed_by_name(tmp_path):
    model_path = write_network(
        tmp_path / "model.onnx",
        """(float[1, 1, 3] h_in, float[batch, 3] gyro, float[1, 1, 3] c_in, float[1, 3] goal)
            => (float[1, 1, 3] c_out, float[1, 1, 12] actions, float[1, 1, 3] h_out) {
            h_out = Add(h_in, gyro)
            c_out = Add(c_in, goal)
            actions = Concat<axis = 2>(h_out, c_out, h_in, c_in)
        }""",
    )
    groups = {"goal": {"velocity_commands": {}}, "gyro": {"base_ang_vel": {}}}
    config_path = write_yaml(tmp_path / "deploy.yaml", make_deploy_config(groups))
    policy = load_policy(write_policy(model_path, config_path), num_envs=2)
    observations = np.float32(np.random.default_rng(0).normal(size=(5, 2, 36)))
    rest_targets = policy.act(np.zeros((2, 36), np.float32))
    *_, targets = map(policy.act, observations)
    inputs = observations[..., [3, 4, 5, 9, 10, 11]]
    expected = np.hstack([inputs.sum(axis=0), inputs[:-1].sum(axis=0)])
    np.testing.assert_allclose(4 * (targets - rest_targets), expected, atol=1e-5)


def test_clipping_does_not_hide_an_infinite_action(tmp_path):
    text = "(float[1, 12] obs) => (float[1, 12] actions) {actions = Exp(obs)}"
    bounds = {"clip_actions_lower": [-1] * 12, "clip_actions_upper": [1] * 12}
    config_path = write_rl_sar_config(tmp_path, observations=["dof_vel"], clip_obs=1e6, **bounds)
    policy = load_policy(write_policy(write_network(tmp_path / "model.onnx", text), config_path))
    assert np.isnan(policy.infer_action(1, np.full(36, 1e4, np.float32))).all()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"observations": {"height_scan": {}}}, "observation term.*height_scan"),
        ({"observations": {"base_ang_vel": {"scale": [1, 1]}}}, "base_ang_vel has 3 .* has 2"),
        (
            {"observations": {"base_ang_vel": {"history_length": 2}}},
            r"takes 5 values, .* add up to 6 \(base_ang_vel 3 x 2\)",
        ),
        ({"observations": {"gait_phase": {}}}, "params.period"),
        ({"observations": {"base_ang_vel": {"clip": [1, -1]}}}, "base_ang_vel: clip"),
        (
            {"observations": {"last_action": {}, "base_ang_vel": {"scales": [1, 1, 1]}}},
            "term base_ang_vel: .*'scales'; did you mean scale",
        ),
        (
            {"observations": {"base_ang_vel": {"Clip": [-1, 1]}}},
            "term base_ang_vel: .*'Clip'; did you mean clip",
        ),
        ({"observations": {}}, "has no terms"),
        ({"observations": {"a": {"last_action": {}}, "b": {"last_action": {}}}}, r"\['a', 'b'\]"),
        ({"joint_ids_map": [0] * 12}, "joint_ids_map: .* 0 to 11 once"),
        ({"step_dt": 0.005}, "period is 0.005 s; expected one of 0.01, 0.02"),
        ({"stiffness": [0.0] * 12}, "stiffness.0"),
        ({"damping": [0.5] * 16}, "damping: .*12"),
        ({"default_joint_pos": [0, 46, -86] * 4}, "default_joint_pos.1: .* radians, not 46"),
        ({"use_gym_history": True}, "use_gym_history is at the top level"),
        ({"actions": {}}, "expected only JointPositionAction"),
    ],
)
def test_invalid_deploy_yaml_is_rejected(tmp_path, overrides, message):
    model_path, config_path = write_trot_sources(tmp_path)
    observations = {"velocity_commands": {}, "gait_phase": {"params": {"period": 0.3}}}
    write_yaml(config_path, make_deploy_config(observations) | overrides)
    with pytest.raises(InputError, match=message):
        convert_policy(model_path, config_path)


@pytest.mark.parametrize("lin_vel_x", [[0.5, 1.0], [1.0, -1.0]])
def test_command_range_without_zero_is_rejected(tmp_path, lin_vel_x):
    ranges = {"lin_vel_x": lin_vel_x, "lin_vel_y": [0, 0], "ang_vel_z": [0, 0]}
    with pytest.raises(InputError, match="each range must contain 0"):
        convert_policy(
            *write_trot_sources(tmp_path, commands={"base_velocity": {"ranges": ranges}})
        )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"observations": ["RoboMimic_Deploy/phase"]}, "observation term.*RoboMimic_Deploy/phase"),
        ({"observations": ["lin_vel"]}, "needs the key lin_vel_scale"),
        ({"num_observations": 48}, r"num_observations is 48, .* add up to 45 \(commands 3"),
        ({"wheel_indices": [12]}, "wheel_indices"),
        ({"observation_history_priority": "term"}, "did you mean observations_history_priority"),
        ({"clip_actions_lower": [1] * 12, "clip_actions_upper": [0] * 12}, "clip_actions_lower"),
    ],
)
def test_invalid_rl_sar_config_is_rejected(tmp_path, overrides, message):
    model_path, _ = write_dense_network(tmp_path, 45, np.random.default_rng(0))
    with pytest.raises(InputError, match=message):
        convert_policy(model_path, write_rl_sar_config(tmp_path, **overrides))


def test_config_of_neither_format_is_rejected(tmp_path):
    model_path, config_path = write_trot_sources(tmp_path)
    write_yaml(config_path, {"FSM": {"Velocity": {"policy_dir": "logs"}}})
    with pytest.raises(InputError, match=r"expected the deploy\.yaml of unitree_rl_lab"):
        convert_policy(model_path, config_path)


def test_rl_sar_config_without_base_file_must_state_its_period(tmp_path):
    model_path, _ = write_dense_network(tmp_path, 45, np.random.default_rng(0))
    config_path = write_yaml(tmp_path / "test" / "config.yaml", make_rl_sar_config())
    with pytest.raises(InputError, match=r"dt and decimation must be in .*base\.yaml"):
        convert_policy(model_path, config_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(float[1, 5] obs) => (float[1, 5] y) {y = Relu(obs)}", "y has 5 float32 values"),
        ("(double[1, 5] obs) => (double[1, 5] y) {y = Relu(obs)}", "expected float32"),
        (
            "(float[1, 5] obs, float[1, 12] h) => (float[1, 12] y) {y = Relu(h)}",
            "must be recurrent state; expected an output h_out",
        ),
    ],
)
def test_network_with_invalid_ports_is_rejected(tmp_path, text, message):
    model_path, config_path = write_trot_sources(tmp_path)
    with pytest.raises(InputError, match=message):
        convert_policy(write_network(model_path, text), config_path)


def test_file_that_is_not_a_foreign_model_is_rejected(tmp_path):
    _, config_path = write_trot_sources(tmp_path)
    for path, message in (
        (config_path, "neither an ONNX model nor a TorchScript archive"),
        (tmp_path / "missing.onnx", "is not a file"),
        (PRETRAINED_POLICIES["paper"], "already a policy file"),
    ):
        with pytest.raises(InputError, match=message):
            convert_policy(path, config_path)


def test_external_weights_are_embedded(tmp_path):
    model_path, config_path = write_trot_sources(tmp_path)
    observation = np.ones(36, np.float32)
    expected = load_policy(write_policy(model_path, config_path)).infer_action(1, observation)
    options = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    onnx.save(onnx.load(model_path), model_path, **options)
    policy_path = write_policy(model_path, config_path)
    (tmp_path / "weights").unlink()
    np.testing.assert_array_equal(load_policy(policy_path).infer_action(1, observation), expected)


def test_onnx_conversion_needs_no_torch(tmp_path):
    script = (
        "import pathlib, sys; sys.modules['torch'] = None\n"
        "from gsc_training.importing.policy_file import convert_policy\n"
        "convert_policy(*map(pathlib.Path, sys.argv[1:]))"
    )
    command = [sys.executable, "-c", script, *write_trot_sources(tmp_path)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
