#!/bin/sh
# Brings .venv up to date with requirements.txt. With nothing changed, it starts no Python.
set -eu
cd "$(dirname "$0")/.."

# A virtual environment holds its own path, so one that was moved or copied is made anew.
here=$(pwd -P)
wanted=$(cat requirements.txt pyproject.toml | cksum)
if [ ! -x .venv/bin/python ] || [ "$(cat .venv/.checkout 2>/dev/null)" != "$here" ]; then
    fresh=true
elif [ "$(cat .venv/.installed 2>/dev/null)" = "$wanted" ]; then
    exit 0
else
    fresh=false
fi

find_python() {
    for python in python3 python3.14 python3.13 python3.12 python3.11; do
        if "$python" -c 'import ensurepip, sys, venv; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            return 0
        fi
    done
    return 1
}

install_python() {
    [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null || return 1
    echo "Installing python3-venv" >&2
    apt-get -qq update || true # One unreachable source need not stop the installation.
    DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 install --yes --no-install-recommends \
        ca-certificates python3-venv >/dev/null
}

if [ "$fresh" = true ]; then
    if ! find_python && ! { install_python && find_python; }; then
        cat >&2 <<'END'
kubewright needs Python 3.11 or newer with its venv module. Install it, then run this again:
  Debian, Ubuntu 24.04 or newer   sudo apt install python3-venv
  Ubuntu 22.04                    sudo apt install python3.11-venv
  macOS                           brew install python
END
        exit 1
    fi
    echo "Creating .venv with $("$python" --version)" >&2
    "$python" -m venv --clear .venv
    printf '%s\n' "$here" >.venv/.checkout
fi

echo "Installing the Python packages of requirements.txt" >&2
.venv/bin/python -m pip install --quiet --disable-pip-version-check --requirement requirements.txt --editable .
printf '%s\n' "$wanted" >.venv/.installed
