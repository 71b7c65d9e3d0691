"""Test the platforms that the set-up scripts accept, and their advice on the others."""

import textwrap

import pytest
from fake_checkout import filter_calls

JETSON = {"MACHINE": "aarch64", "MINOR": "8", "GLIBC": "2.31"}


def test_only_missing_system_packages_are_installed(checkout):
    [install] = filter_calls(checkout.run_setup(ABSENT="cmake"), "apt-get install")
    assert install.endswith("--no-install-recommends cmake")


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({"ABSENT": "cmake", "USER_ID": "1000"}, "sudo apt-get install cmake"),
        ({"GSC_PYTHON": "python9"}, "'python9', which is not a program"),
        ({"MACHINE": "armv7l"}, "64-bit"),
        ({"GSC_PROFILE": "small"}, "full or robot"),
    ],
)
def test_rejection_gives_remedy_and_installs_nothing(checkout, variables, advice):
    process = checkout.start_process("true", **variables)
    assert advice in process.communicate()[1]
    assert process.returncode == 1
    assert not (checkout.root / ".venv/bin").exists()


@pytest.mark.parametrize("script", ["run", "scripts/dependencies"])
@pytest.mark.parametrize(
    ("distribution", "variables", "reason"),
    [
        ("foxy", JETSON, "ROS 2 foxy is sourced"),
        ("foxy", {}, "ROS 2 foxy is sourced"),
        ("humble", {"MINOR": "10", "GLIBC": "2.35"}, "ROS 2 humble is sourced"),
        (None, JETSON, "x86-64 only"),
        (None, {"GSC_PYTHON": "python3", "MINOR": "11"}, "3.12 to 3.14"),
        (None, {"GSC_PYTHON": "python3", "MINOR": "15"}, "3.12 to 3.14"),
        (None, {"OS": "Darwin", "MACHINE": "arm64", "GLIBC": "none"}, "not Linux"),
        (None, {"GLIBC": "none"}, "glibc 2.36"),
        (None, {"GLIBC": "2.35"}, "Cyclone DDS 0.10"),
        ("jazzy", {"FOREIGN_RCLPY": "yes"}, "cannot import the rclpy"),
    ],
)
def test_unsupported_platform_gets_docker_commands_and_no_changes(
    checkout, pytestconfig, script, distribution, variables, reason
):
    sourced = checkout.source_ros("rclpy") | {"ROS_DISTRO": distribution} if distribution else {}
    process = checkout.start_process("env", script=script, ABSENT="cmake", **sourced | variables)
    errors = process.communicate()[1]
    assert process.returncode == 1
    assert checkout.pop_install_calls() == []
    assert reason in errors
    assert not [*checkout.root.glob(".venv*"), *checkout.fakes.glob("env")]
    commands = textwrap.dedent(errors.split("\n\n")[1])
    assert commands.startswith("docker build")
    assert commands in (pytestconfig.rootpath / "docs/install.md").read_text()


@pytest.mark.parametrize(
    "variables",
    [
        {"ROS_DISTRO": "jazzy", "MACHINE": "aarch64", "GLIBC": "2.39"},
        {"ROS_DISTRO": "kilted", "GLIBC": "2.39"},
        {"ROS_DISTRO": "lyrical", "MINOR": "14", "GLIBC": "2.43"},
    ],
)
def test_supported_distributions_are_set_up(checkout, variables):
    sourced = checkout.source_ros("rclpy", "tf2_msgs")
    assert filter_calls(checkout.run_setup(**sourced | variables), "--group=link")
    assert (checkout.root / f".venv-{variables['ROS_DISTRO']}/bin/python").exists()
