"""Run the walkthrough of docs/identifying.md."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from gsc_cli.arguments import parse_arguments
from gsc_cli.main import run
from gsc_core.config.robot_file import load_robot_file
from gsc_training.config.recipe_loader import load_recipe

MANUAL = (Path(__file__).parents[2] / "docs/identifying.md").read_text(encoding="utf-8")
WALKTHROUGH = MANUAL.split("\n## ")[1]
COMMANDS = [shlex.split(line) for line in re.findall(r"^gsc (.*)", WALKTHROUGH, re.MULTILINE)]


@pytest.fixture(autouse=True)
def write_files(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", WALKTHROUGH, re.DOTALL):
        Path(name).write_text(text)


def compute_mean(directory, policy, measure):
    scenarios = json.loads(Path(directory, "results.json").read_text())["scenarios"].values()
    trials = [trial for each in scenarios for trial in each["runs"] if trial["policy"] == policy]
    values = [trial["measures"].get(measure) for trial in trials]
    return np.mean([value for value in values if value is not None])


def test_walkthrough_has_valid_files_and_commands():
    verbs = [parse_arguments(command).verb for command in COMMANDS]
    assert verbs == ["play", "play", "identify", "train", "compare", "compare"]
    assert load_robot_file(Path("virtual.yaml")).payload_kg == 4
    assert load_recipe("tune.yaml").cloning is None


@pytest.mark.slow
def test_walkthrough_improves_the_comparison():
    for command in COMMANDS:
        assert run(command) == 0, command
    assert load_robot_file(Path("robot.yaml")).payload_kg == pytest.approx(4, abs=0.3)
    before, calibrated, tuned = (
        {key: compute_mean(*source, key) for key in ("tilt_rms", "tracking_rmse", "fall")}
        for source in (("before", "default"), ("after", "default"), ("after", "policy"))
    )
    assert tuned["tilt_rms"] < 0.8 * before["tilt_rms"]
    assert tuned["tracking_rmse"] < before["tracking_rmse"]
    assert tuned["fall"] <= before["fall"]
    # The calibration alone must not account for the improvement.
    assert tuned["tilt_rms"] < calibrated["tilt_rms"]
    assert tuned["tracking_rmse"] < calibrated["tracking_rmse"]
