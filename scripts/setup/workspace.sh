# The colcon build, which lives inside the environment that it was built against.

list_python_packages() {
    local setup
    for setup in "$root"/{ros2_ws/src/*,training,benchmarks}/setup.py; do echo "${setup%/*}"; done
}

set_up_workspace() {
    set_up_stand_ins
    build_messages "$root/ros2_ws/src/gsc_interfaces"

    # Launch files are installed as links, so only their names matter.
    local package packages manifests=() launch_files=("$root"/launch/*.launch.py)
    mapfile -t packages < <(list_python_packages)
    for package in "${packages[@]}"; do manifests+=("$package"/{package.xml,setup.py,setup.cfg}); done
    run_step packages "$(hash_files "${manifests[@]}") ${launch_files[*]}" \
        "building the Python packages" run_colcon_build --symlink-install "${packages[@]}"
}

set_up_stand_ins() {
    if ! has_real_tf2_msgs; then build_messages "$root/ros2_ws/stand_ins/tf2_msgs"; fi
}

activate_workspace() {
    # colcon's scripts read variables that are not set.
    set +u
    source "$venv/colcon/install/local_setup.bash"
    set -u
    # Ahead of colcon's links to them, so that tracebacks name the real files.
    local packages
    mapfile -t packages < <(list_python_packages)
    prepend_path PYTHONPATH "${packages[@]}"
}

# Once for each commit. After an edit, the next run compiles what the edit changed.
set_up_kernels() {
    local commit
    commit=$(git -C "$root" rev-parse HEAD 2>/dev/null || true)
    run_step kernels "$commit $(hash_files "$lock")" "compiling kernels" compile_kernels
}

# A failure must not block the command, which may be the tool that repairs the source.
compile_kernels() { gsc compile || log_message "each command will compile its own kernels"; }

has_real_tf2_msgs() {
    local prefix prefixes
    IFS=: read -ra prefixes <<<"$AMENT_PREFIX_PATH"
    for prefix in "${prefixes[@]}"; do
        if [[ $prefix != "$venv"/colcon/* ]] && has_ros_package "$prefix" tf2_msgs; then return; fi
    done
    return 1
}

build_messages() {
    local name=${1##*/} sources toolchain
    toolchain=$(grep -E "^(ros-|empy|numpy)" "$lock" | sha256sum)
    sources=$(hash_files "$1"/{package.xml,CMakeLists.txt,msg/*.msg,srv/*.srv})
    run_step "$name" "$sources $toolchain" "building $name" run_colcon_build "$1"
}

# run_colcon_build [--symlink-install] DIRECTORY...
# Builds from clean, or a deleted message would remain installed.
run_colcon_build() (
    local directory name options=()
    if [[ $1 == --* ]]; then
        options=("$1")
        shift
    fi
    mkdir -p "$venv/colcon"
    cd "$venv/colcon"
    for directory; do
        name=$(sed -n 's#.*<name>\(.*\)</name>.*#\1#p' "$directory/package.xml")
        rm -rf "build/$name" "install/$name"
    done
    colcon build "${options[@]}" --paths "$@" --cmake-args --no-warn-unused-cli \
        -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF -DPython3_EXECUTABLE="$venv/bin/python"
)
