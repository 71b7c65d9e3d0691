"""Test when ./run installs torch, and which build."""

import os
import subprocess
import sys

import pytest
from fake_checkout import filter_calls


@pytest.mark.parametrize("gpu", ["", "yes"])
def test_gsc_sim_installs_no_torch(checkout, gpu):
    assert not filter_calls(checkout.run_setup("gsc sim", GPU=gpu), "torch==")
    assert "torch" in checkout.read_excluded_packages()


@pytest.mark.parametrize("command", ["gsc train quick", "pytest"])
def test_first_command_that_needs_torch_installs_it(checkout, command):
    checkout.run_setup("gsc sim")
    cpu_build, locked = checkout.run_setup(command)
    assert "--torch-backend cpu torch==" in cpu_build
    assert "--extra=bench" in locked
    assert not checkout.read_excluded_packages()
    assert checkout.run_setup("gsc sim") + checkout.run_setup(command) == []


def test_torch_comes_from_lock_when_cpu_build_is_unavailable(checkout):
    assert filter_calls(checkout.run_setup("pytest", NO_CPU_TORCH="yes"), "--extra=bench")


def test_new_gpu_replaces_cpu_build_of_torch(checkout):
    checkout.run_setup("pytest")
    [site] = checkout.root.glob(".venv/lib/*/site-packages")
    (site / "torch-2.0.0+cpu.dist-info").mkdir()
    removal, install = checkout.run_setup(GPU="yes")
    assert removal == "uv pip uninstall --quiet torch"
    assert "--extra=warp --extra=bench" in install


def test_run_script_is_exported_until_torch_is_installed(checkout):
    assert checkout.start_process("gsc", "play").communicate()[0] == f"{checkout.root}/run\n"
    assert checkout.start_process("gsc", "train").communicate()[0] == "\n"


def test_gsc_restarts_through_run_script_when_torch_is_missing(tmp_path):
    script = tmp_path / "run"
    script.write_text('#!/bin/sh\nshift; echo "$GSC_TORCH $*"\n')
    script.chmod(0o755)
    code = "import sys; sys.modules['torch'] = None; from gsc_cli.main import main; main()"
    command = [sys.executable, "-c", code, "train", "smoke", "--out", "run"]
    environment = os.environ | {"GSC_RUN_SCRIPT": str(script)}
    output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert output == "1 train smoke --out run\n"


def test_robot_profile_gets_no_torch_simulator_or_viewer(checkout):
    calls = checkout.run_setup("pytest", GSC_PROFILE="robot", GPU="yes")
    assert filter_calls(calls, "--group=link")
    assert not filter_calls(calls, "--extra") + filter_calls(calls, "torch==")
    assert checkout.read_excluded_packages() >= {"mujoco-core", "plotly", "pyarrow"}
