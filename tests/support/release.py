"""The released code, as stored under tests/fixtures, for any `Stack` to run."""

import contextlib
import hashlib
import lzma
import subprocess

from kubewright.artifacts.cache import locked, replacing
from kubewright.paths import cache_dir
from tests.support.stack import CHECKOUT

#: By commit: the SHA-256 of `git archive COMMIT kubewright components`.
RELEASES = {"1ff6d84": "ac7ab3fb48bea1e21ddb2737e1d3f3a739fd6498486bf713a396186149931c9a"}
LATEST = list(RELEASES)[-1]


def stored(name, commit=LATEST):
    """The content of one of the release's fixtures. A missing one is an error, never a reason to skip."""
    return lzma.decompress((CHECKOUT / "tests/fixtures" / commit / f"{name}.xz").read_bytes())


def source(commit=LATEST):
    """A folder with the release's package."""
    archive = stored("source.tar", commit)
    assert hashlib.sha256(archive).hexdigest() == RELEASES[commit], f"the stored source is not that of {commit}"
    folder = cache_dir() / "releases" / RELEASES[commit]
    with locked(folder):
        if not folder.exists():
            with replacing(folder) as partial:
                partial.mkdir()
                subprocess.run(["tar", "-x"], cwd=partial, input=archive, check=True)
    return folder


@contextlib.contextmanager
def running(stack, commit=LATEST):
    """Inside, the stack's program, steps and `kubewright` command are the release's. `stack.live()` stays today's."""
    folder, today = source(commit), stack.env.get("PYTHONPATH")
    stack.env["PYTHONPATH"] = str(folder)
    try:
        found = stack.run("python", "-c", "import kubewright; print(kubewright.__file__)").stdout
        assert found.startswith(f"{folder}/"), f"the stack runs {found}, not the release"
        yield stack
    finally:
        del stack.env["PYTHONPATH"]
        if today is not None:
            stack.env["PYTHONPATH"] = today
