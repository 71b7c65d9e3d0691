"""Test scripts/dependencies, which installs the packages of ./run in a named directory."""

import shutil
import subprocess

from fake_checkout import filter_calls


def test_dependencies_script_installs_same_packages_and_outlives_checkout(checkout):
    def get_install_options(calls):
        return [call.partition("--excludes")[0] for call in filter_calls(calls, "uv pip")]

    sourced = checkout.source_ros("rclpy", "tf2_msgs")
    run_calls = checkout.run_setup("pytest", **sourced)
    assert checkout.start_process("an env", script="scripts/dependencies", **sourced).wait() == 0
    script_calls = checkout.pop_install_calls()
    assert get_install_options(script_calls) == get_install_options(run_calls)
    assert not filter_calls(script_calls, "colcon")

    shutil.rmtree(checkout.root)
    directory = checkout.fakes / "an env"
    script = 'source "$0/setup.bash"; type -P python; echo "$CYCLONEDDS_HOME"'
    output = subprocess.check_output(["bash", "-c", script, directory], text=True)
    assert output == f"{directory}/bin/python\n{directory}/cyclonedds\n"


def test_dependencies_script_never_empties_user_directory(checkout):
    (checkout.fakes / "mine").mkdir()
    (checkout.fakes / "mine/notes").touch()
    process = checkout.start_process("mine", script="scripts/dependencies")
    assert "Name a new directory" in process.communicate()[1]
    assert [path.name for path in (checkout.fakes / "mine").iterdir()] == ["notes"]
