"""kubewright as a user gets it, and a shell like that user's."""

import os
import shutil
import subprocess
import sys

from kubewright.scaffold import programs
from tests.support.stack import BIN, CHECKOUT, DEADLINE
from toolchain import offline

# uv stands in for pip, which takes a minute for each environment. With no back end, Pulumi would turn to its service.
PRELUDE = """
set -eo pipefail
pip() { "$TEST_UV" pip "$@"; }
pulumi() { : "${PULUMI_BACKEND_URL:?}"; command pulumi "$@"; }
"""


def repository(folder):
    """A git repository of the checkout as it is now. The checkout itself may have edits, or be no repository."""
    programs.require({"git": "git"})

    def litter(parent, names):
        hidden = [name for name in names if name[0] == "." and name != ".gitignore"]
        return hidden if parent == str(CHECKOUT) else ["__pycache__"]

    shutil.copytree(CHECKOUT, folder, symlinks=True, ignore=litter, dirs_exist_ok=True)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "--all"], [*author, "commit", "--message=Snapshot"], ["clean", "-dfx"]):
        subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)
    return folder


def wheel(source, folder):
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, source]
    subprocess.run(command, check=True)
    [built] = folder.glob("kubewright-*.whl")
    return built


def environment(home, own_pulumi):
    """Nothing of the checkout is on the PATH. `own_pulumi` puts the bare engine there, as Pulumi's installer does."""
    foreign = ("OS_", "PULUMI_", "SSH_", "PYTHON", "VIRTUAL_ENV", "KUBECONFIG", "MAKE")
    found = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    path = [os.path.join(sys.base_prefix, "bin"), *(each for each in os.get_exec_path() if each != str(BIN))]
    found |= {
        "KUBEWRIGHT_OFFLINE": "1",
        "KUBEWRIGHT_HOME": str(home / "kubewright"),
        "KUBECACHEDIR": str(home / "kubectl"),
        "PULUMI_CREDENTIALS_PATH": str(home / "logins"),
        "PULUMI_SKIP_CONFIRMATIONS": "true",
        **_uv_like_pip(),
    }
    if own_pulumi:
        toolchain = offline.install()
        path.insert(0, str(toolchain.bin))
        found |= {"PULUMI_HOME": str(toolchain.home), "PULUMI_SKIP_UPDATE_CHECK": "true"}
        found |= {"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true"}
    return found | {"PATH": os.pathsep.join(path)}


def _uv_like_pip():
    found = {
        "TEST_UV": str(BIN / "uv"),
        "UV_NATIVE_TLS": "1",
        "UV_CONSTRAINT": (CHECKOUT / "requirements.txt").as_uri(),
    }
    asked = subprocess.run([sys.executable, "-m", "pip", "config", "get", "global.index-url"], capture_output=True)
    if index := os.environ.get("PIP_INDEX_URL") or asked.stdout.decode().strip():
        found["UV_DEFAULT_INDEX"] = index
    return found


def shell(script, folder, env):
    """Runs the lines in one shell with no terminal, up to the first that fails. Returns all that they printed."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(["bash", "-c", PRELUDE + script], cwd=folder, env=env, text=True, timeout=DEADLINE, **streams)
    said = "\n".join(line for line in done.stdout.splitlines() if " tls:" not in line)
    assert done.returncode == 0, f"{script}\nfailed:\n{said[-6000:]}"
    return said
