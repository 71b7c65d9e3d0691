"""A copy of the checkout, with fakes for the slow or privileged programs that ./run calls."""

import subprocess

COPIED = [
    *("run", ".python-version", "requirements.lock"),
    *("scripts", "ros2_ws", "training", "benchmarks"),
]

# Each fake records its call, then runs the script that a test left in $FAKES/NAME.hook.
FAKE_HEADER = """#!/bin/bash
echo "${0##*/} $*" >>"$FAKES/calls"
if [[ -f $FAKES/${0##*/}.hook ]]; then source "$FAKES/${0##*/}.hook"; fi
"""
FAKES = {
    "python3": """
        case $* in
        *rclpy) [[ ! $FOREIGN_RCLPY ]] ;;
        *sys.executable*) echo "$0" ;;
        -c*) echo "${MINOR:-14}" ;;
        *--target*) mkdir -p "$6/bin"; ln -s "$FAKES/uv" "$6/bin/uv"; cat "$8" >"$6/pin" ;;
        esac""",
    "uv": """
        case $* in
        venv*) venv=${*: -1}
            mkdir -p "$venv"/{bin,share,"lib/python3.${MINOR:-14}/site-packages"}
            touch "$venv/pyvenv.cfg"
            ln -s "$FAKES/python3" "$venv/bin/python" ;;
        *--torch-backend*) [[ ! $NO_CPU_TORCH ]] ;;
        *--excludes*) cat "${*: -3:1}" >"$FAKES/excluded"; echo output ;;
        esac""",
    "colcon": "mkdir -p install; touch install/local_setup.bash; echo output",
    "dpkg-query": """[[ " $ABSENT " != *" ${*: -1} "* || -f $FAKES/apt ]] && echo installed""",
    "apt-get": 'touch "$FAKES/apt"',
    "gcc": "echo x86_64-linux-gnu",
    "getconf": '[[ $GLIBC != none ]] && echo "glibc ${GLIBC:-2.36}"',
    "gsc": 'echo "$GSC_RUN_SCRIPT"',
    "id": 'echo "${USER_ID:-0}"',
    "nvidia-smi": "[[ $GPU ]]",
    "pytest": "",
    "sudo": "exit 1",
    "uname": 'if [[ $1 == -m ]]; then echo "${MACHINE:-x86_64}"; else echo "${OS:-Linux}"; fi',
}


class Checkout:
    def __init__(self, source, directory):
        self.root = directory / "a checkout"
        self.fakes = directory / "fakes"
        self.home = directory / "home"
        self.fakes.mkdir()
        (self.root / "launch").mkdir(parents=True)
        subprocess.run(["cp", "-a", *COPIED, self.root], cwd=source, check=True)
        for name, body in FAKES.items():
            (self.fakes / name).write_text(FAKE_HEADER + body)
            (self.fakes / name).chmod(0o755)

    def start_process(self, *command, script="run", **variables):
        environment = {"PATH": f"{self.fakes}:/usr/bin:/bin", "FAKES": self.fakes}
        return subprocess.Popen(
            [self.root / script, *command],
            cwd=self.fakes,
            env=environment | {"HOME": self.home} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def run_setup(self, command="true", **variables):
        """Run `command` through ./run, and return the install and build calls that it made."""
        process = self.start_process(*command.split(), **variables)
        _, errors = process.communicate()
        assert process.returncode == 0, errors
        return self.pop_install_calls()

    def pop_install_calls(self):
        log = self.fakes / "calls"
        log.touch()
        calls = log.read_text().splitlines()
        log.write_text("")
        prefixes = ("colcon", "apt-get", "uv ", "python3 -m pip install")
        return [call for call in calls if call.startswith(prefixes)]

    def read_excluded_packages(self):
        return set((self.fakes / "excluded").read_text().split())

    def set_hook(self, name, script):
        (self.fakes / f"{name}.hook").write_text(script)

    def edit_file(self, path):
        with (self.root / path).open("a") as file:
            file.write("\n")

    def source_ros(self, *packages):
        prefix = self.fakes / "ros"
        index = prefix / "share/ament_index/resource_index/packages"
        index.mkdir(parents=True)
        for package in packages:
            (index / package).touch()
        return {"AMENT_PREFIX_PATH": str(prefix), "ROS_DISTRO": "jazzy", "MINOR": "12"}


def filter_calls(calls, text):
    return [call for call in calls if text in call]
