"""Pulumi's settings, for whatever the user has not set up.

toolchain/pulumi.sh runs this module before Pulumi, with no site-packages, so it imports nothing heavy.
"""

import os
import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from kubewright.base.errors import Failure
from kubewright.base.paths import home_dir


def defaults() -> dict[str, str]:
    """Makes the state's folder and the passphrase that it names."""
    home, found = home_dir().absolute(), {}
    try:
        if not _has_back_end():
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (home / "state").mkdir(mode=0o700, exist_ok=True)
            # Metadata goes to a second file, and a run that is killed while writing it leaves the state unreadable.
            found["PULUMI_BACKEND_URL"] = f"file://{home}/state?metadata=skip"
        # An empty PULUMI_CONFIG_PASSPHRASE is a passphrase too.
        if "PULUMI_CONFIG_PASSPHRASE" not in os.environ and not os.environ.get("PULUMI_CONFIG_PASSPHRASE_FILE"):
            found["PULUMI_CONFIG_PASSPHRASE_FILE"] = str(_passphrase(home))
    except OSError as error:
        raise Failure(f"Cannot use {error.filename}: {error.strerror}. KUBEWRIGHT_HOME names another folder.") from None
    if not os.environ.get("PULUMI_PARALLEL"):
        found["PULUMI_PARALLEL"] = "32"  # A step that waits holds a slot, and Pulumi has four for each core.
    return found


def exports() -> str:
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in defaults().items())


def _has_back_end() -> bool:
    if os.environ.get("PULUMI_BACKEND_URL") or os.environ.get("PULUMI_ACCESS_TOKEN"):
        return True
    logins = os.environ.get("PULUMI_CREDENTIALS_PATH") or os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi"
    signs = {
        Path(logins, "credentials.json"): rb'"current": *"[^"]|pulumiSecureStore',
        Path("Pulumi.yaml"): rb"(?m)^backend:",
    }
    return any(file.is_file() and re.search(sign, file.read_bytes()) for file, sign in signs.items())


def _passphrase(home: Path) -> Path:
    file = home / "passphrase"
    if not file.exists():
        import secrets  # These are slow to import, and needed once.
        import tempfile

        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=home, prefix=".passphrase.") as draft:
            print(secrets.token_urlsafe(32), file=draft, flush=True)
            with suppress(FileExistsError):  # Of two racing runs, the first wins.
                os.link(draft.name, file)
                sys.stderr.write(
                    f"Made the passphrase {file}. With the state it holds the cluster's CAs: back both up.\n"
                )
    return file


if __name__ == "__main__":
    try:
        print(exports(), end="")
    except Failure as failure:
        sys.exit(str(failure))
