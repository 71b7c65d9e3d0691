"""Test the steps of ./run: when each one runs, and how it recovers."""

import os
import shutil
import signal
import subprocess
import time

import pytest
from fake_checkout import filter_calls


def test_command_owns_stdout_working_directory_and_exit_status(checkout):
    process = checkout.start_process("bash", "-c", 'echo "$0" "$PWD" $$; exit 7', "two  words")
    output, errors = process.communicate()
    # The same process id means that signals reach the command itself.
    assert output == f"two  words {checkout.fakes} {process.pid}\n"
    assert "output" in errors
    assert process.returncode == 7


def test_uv_chooses_python_when_system_python_is_3_15(checkout):
    [call] = filter_calls(checkout.run_setup(MINOR="15"), "uv venv")
    assert "--python" not in call


def test_gsc_python_selects_interpreter(checkout):
    [call] = filter_calls(checkout.run_setup(GSC_PYTHON="python3"), "uv venv")
    assert f"--python {checkout.fakes}/python3" in call


def test_uv_is_installed_once_with_its_hashes(checkout):
    assert len(filter_calls(checkout.run_setup(), "-m pip install")) == 1
    [pin] = checkout.home.glob(".cache/gsc/uv*/pin")
    name, *hashes = pin.read_text().replace("\\", "").split()
    assert name.startswith("uv==")
    assert {text.partition(":")[0] for text in hashes} == {"--hash=sha256"}


def test_python_source_edits_need_no_step(checkout):
    checkout.edit_file("launch/sim.launch.py")
    assert checkout.run_setup()
    checkout.edit_file("launch/sim.launch.py")
    checkout.edit_file("ros2_ws/src/gsc_core/gsc_core/__init__.py")
    checkout.edit_file("ros2_ws/src/gsc_core/gsc_core/new.py")
    assert checkout.run_setup() == []


@pytest.mark.parametrize(
    ("changed", "repeated"),
    [
        ("requirements.lock", "--constraints"),
        ("ros2_ws/src/gsc_interfaces/msg/New.msg", "gsc_interfaces"),
        ("ros2_ws/src/gsc_interfaces/package.xml", "gsc_interfaces"),
        ("training/setup.py", "training"),
        ("launch/new.launch.py", "gsc_bringup"),
    ],
)
def test_change_repeats_only_its_own_step(checkout, changed, repeated):
    checkout.run_setup()
    checkout.edit_file(changed)
    [call] = checkout.run_setup()
    assert repeated in call


def test_kernels_are_compiled_once_for_each_commit(checkout):
    git = ["git", "-C", checkout.root, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    checkout.set_hook("gsc", 'echo "$*" >>"$FAKES/verbs"')
    subprocess.run([*git, "init", "--quiet"], check=True)
    for subject in ("first", "second"):
        subprocess.run([*git, "commit", "--allow-empty", "--quiet", "-m", subject], check=True)
        checkout.run_setup()
        checkout.run_setup()
    assert (checkout.fakes / "verbs").read_text().split() == ["compile", "compile"]


def test_compile_failure_does_not_block_the_command(checkout):
    checkout.set_hook("gsc", "exit 1")
    output, errors = checkout.start_process("echo", "ran").communicate()
    assert output == "ran\n"
    assert "each command will compile its own kernels" in errors


@pytest.mark.parametrize("failure", ["exit 1", "kill -KILL 0"])
def test_interrupted_install_is_repeated_without_its_partial_packages(checkout, failure):
    checkout.run_setup()
    [site] = checkout.root.glob(".venv/lib/*/site-packages")
    (site / "complete.dist-info").mkdir()
    checkout.set_hook("uv", f"sleep 0.05; mkdir '{site}'/{{torch,torch-1.dist-info}}; {failure}")
    process = checkout.start_process("echo", "ran", GSC_WARP="1")
    assert process.communicate()[0] == ""
    assert process.returncode != 0

    checkout.set_hook("uv", "")
    checkout.pop_install_calls()
    [call] = checkout.run_setup(GSC_WARP="1")
    assert "--extra=warp" in call
    assert [path.name for path in site.iterdir()] == ["complete.dist-info"]


def test_concurrent_runs_set_up_once(checkout):
    checkout.set_hook("colcon", "sleep 0.1")
    other = checkout.start_process("true")
    while other.poll() is None and not (checkout.root / ".venv").exists():
        time.sleep(0.01)
    calls = checkout.run_setup()
    other.communicate()
    assert other.returncode == 0
    assert len(calls) == len(set(calls))


def test_running_command_does_not_hold_lock(checkout):
    other = checkout.start_process("bash", "-c", "echo started; exec sleep 60")
    try:
        assert other.stdout.readline() == "started\n"
        assert "waiting" not in checkout.start_process("true").communicate(timeout=30)[1]
    finally:
        os.kill(other.pid, signal.SIGTERM)
        other.communicate()


def test_moved_checkout_gets_new_environment(checkout):
    checkout.run_setup()
    checkout.root = shutil.move(checkout.root, checkout.root.with_name("moved"))
    calls = checkout.run_setup()
    assert filter_calls(calls, "uv venv")
    assert filter_calls(calls, "--constraints")
    assert filter_calls(calls, "gsc_interfaces")


def test_environment_of_release_0_1_is_replaced(checkout):
    venv = checkout.root / ".venv"
    for directory in ("bin", "steps", "lib/python3.11"):
        (venv / directory).mkdir(parents=True)
    (venv / "bin/python").symlink_to(checkout.fakes / "python3")
    (venv / "steps/venv").write_text(f"{venv} \n")
    checkout.run_setup()
    assert [path.name for path in (venv / "lib").iterdir()] == ["python3.14"]


def test_sourced_ros_replaces_wheels_and_stand_in(checkout):
    without_ros = checkout.run_setup()
    with_ros = checkout.run_setup(**checkout.source_ros("rclpy", "tf2_msgs"))
    for text in ["--group=ros-wheels", "tf2_msgs"]:
        assert filter_calls(without_ros, text)
        assert not filter_calls(with_ros, text)
    assert checkout.run_setup() == []


def test_sourced_ros_uses_its_python_and_finds_our_packages(checkout):
    sourced = checkout.source_ros("rclpy", "tf2_msgs")
    [call] = filter_calls(checkout.run_setup(**sourced), "uv venv")
    assert f"--python {checkout.fakes}/python3 --system-site-packages" in call
    paths, _ = checkout.start_process("printenv", "PYTHONPATH", **sourced).communicate()
    assert f"{checkout.root}/.venv-jazzy/lib/python3.12/site-packages" in paths.strip().split(":")


def test_nested_run_does_not_take_wheels_for_sourced_ros(checkout):
    checkout.run_setup()
    index = checkout.root / ".venv/share/ament_index/resource_index/packages"
    index.mkdir(parents=True)
    (index / "rclpy").touch()
    assert checkout.start_process(checkout.root / "run", "true").communicate() == ("", "")
