# Shared by quickstart and test.

# make_venv DIR: a virtual environment with pip, on the first Python here that is new enough.
make_venv() {
    "$1/bin/python" -m pip --version >/dev/null 2>&1 && return
    for python in python3 python3.14 python3.13 python3.12 python3.11 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$python" -m venv "$1" && return
            echo "Could not make $1. On Debian and Ubuntu: sudo apt install python3-venv" >&2
            exit 1
        fi
    done
    echo "Harness needs Python 3.11 or newer, and none is on PATH." >&2
    exit 1
}
