"""Turn another project's joint-target network and its configuration into a policy file."""

import hashlib
import logging
import zipfile
from dataclasses import replace
from pathlib import Path

import onnx
from onnx import helper

from gsc_core.config.schema import from_dict
from gsc_core.config.yaml_loader import read_yaml
from gsc_core.controller.observation import ObservationScales
from gsc_core.controller.settings import ControllerSettings
from gsc_core.jit.vector import Triple
from gsc_core.policy.inference import Policy, load_policy
from gsc_core.policy.metadata import METADATA_KEY, PolicyMetadata, Provenance
from gsc_core.supervisor.command_limits import CommandRange
from gsc_core.system.errors import InputError
from gsc_core.system.files import open_atomic
from gsc_training.evaluate import run_acceptance_test
from gsc_training.export.output_path import check_output_path
from gsc_training.importing.deployment import Deployment
from gsc_training.importing.graph import wrap_network
from gsc_training.importing.network import inspect_network, load_onnx_model
from gsc_training.importing.rl_sar import parse_rl_sar_config
from gsc_training.importing.unitree_rl_lab import parse_deploy_config

logger = logging.getLogger(__name__)

# Just over the robot-minutes that the acceptance criteria require.
_EVALUATION_ROBOTS, _EVALUATION_S = 16, 20.0
_CPG_PATH = Path(__file__).with_name("stop_controller.yaml")


def write_imported_policy(
    model_path: Path, config_path: Path, output_path: Path, command_range: Triple | None = None
) -> None:
    """Convert and evaluate a network, and write it to `output_path`."""
    check_output_path(output_path)
    if output_path.resolve() in (model_path.resolve(), config_path.resolve()):
        raise InputError(f"--out {output_path} is an input of the import; expected another file")
    if output_path.exists() and not _is_imported_policy(output_path):
        raise InputError(f"--out {output_path} exists and is no imported policy; use a new file")
    model, metadata = convert_policy(model_path, config_path, command_range)
    policy = Policy(serialize_policy(model, metadata), model_path)
    with open_atomic(output_path) as file:  # opened first, so that a read-only path fails early
        logger.info("evaluating %s in simulation", model_path)
        evaluation = run_acceptance_test(policy, _EVALUATION_ROBOTS, _EVALUATION_S)
        file.write(serialize_policy(model, replace(metadata, evaluation=evaluation)))


def _is_imported_policy(path: Path) -> bool:
    try:
        return "imported" in load_policy(str(path.resolve())).info.provenance.recipe
    except InputError:
        return False


def convert_policy(
    model_path: Path, config_path: Path, command_range: Triple | None = None
) -> tuple[onnx.ModelProto, PolicyMetadata]:
    """Return the graph and the metadata of the policy file, without an evaluation.

    `command_range` is the largest magnitude of each axis, and overrides the configuration's range.
    """
    if not model_path.is_file():
        raise InputError(f"{model_path} is not a file; expected an ONNX or TorchScript model")
    config = read_yaml(config_path, numbers=True)
    try:
        deployment = _parse_config(config, config_path)
        commands = deployment.commands
        if command_range is not None:
            vx, vy, yaw_rate = command_range
            commands = CommandRange((-vx, -vy, -yaw_rate), command_range)
        source = {
            "project": deployment.project,
            "model": model_path.name,
            "sha256": hashlib.sha256(model_path.read_bytes()).hexdigest(),
        }
        metadata = PolicyMetadata(
            controller=from_dict(ControllerSettings, read_yaml(_CPG_PATH, numbers=True), _CPG_PATH),
            scales=ObservationScales(),
            commands=commands,
            provenance=Provenance({"imported": source}, seed=0, transitions={}),
            joint_target=deployment.make_settings(),
        )
    except ValueError as error:
        raise InputError(f"{config_path}: {error}") from None
    network = inspect_network(_load_model(model_path, deployment), deployment.groups, model_path)
    return wrap_network(network, deployment), metadata


def serialize_policy(model: onnx.ModelProto, metadata: PolicyMetadata) -> bytes:
    helper.set_model_props(model, {METADATA_KEY: metadata.to_json()})
    data: bytes = model.SerializeToString()
    return data


def _parse_config(config: dict[str, object], path: Path) -> Deployment:
    if "joint_ids_map" in config:
        return parse_deploy_config(config, path)
    sections = list(config.values())
    if len(sections) == 1 and isinstance(sections[0], dict) and "observations" in sections[0]:
        return parse_rl_sar_config(sections[0], path)
    raise ValueError(
        "expected the deploy.yaml of unitree_rl_lab, which has the key joint_ids_map, or the "
        "config.yaml of rl_sar, which has one section, such as go2/himloco, with observations"
    )


def _load_model(path: Path, deployment: Deployment) -> onnx.ModelProto:
    if not zipfile.is_zipfile(path):
        return load_onnx_model(path)
    if len(deployment.groups) > 1:
        raise InputError(
            f"{path} is TorchScript, which takes one observation group; "
            f"got {[group.name for group in deployment.groups]}"
        )
    from gsc_training.importing.torchscript import convert_torchscript  # only this needs torch

    return convert_torchscript(path, deployment.groups[0])
