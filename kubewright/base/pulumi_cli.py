"""Running Pulumi's command line."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from kubewright.base.errors import Failure

RETRIES = 20


def pulumi_command(stack: str | None, *arguments: str) -> list[str]:
    program = shutil.which("pulumi") or shutil.which("pulumi", path=Path(sys.executable).parent)
    if program is None:
        raise Failure(
            "`pulumi` is not on the PATH. Install it as https://www.pulumi.com/docs/install/ says, "
            "or in a clone run `make setup` and `. .venv/bin/activate`."
        )
    return [program, *arguments, *(["--stack", stack] if stack else [])]


def pulumi(stack: str | None, *arguments: str, stdin: str = "") -> str:
    command = pulumi_command(stack, "--non-interactive", *arguments)
    for _ in range(RETRIES):
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
        # A file back end cannot be read in the instant in which a running update writes to it.
        if "failed to load checkpoint" not in done.stderr:
            break
        time.sleep(0.1)
    if done.returncode:
        raise Failure(f"`pulumi {' '.join(arguments)}` failed:\n{done.stderr.strip()}")
    return done.stdout
