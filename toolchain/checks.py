"""`make lint`, and the parts of `make test` that are not pytest's."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from kubewright.artifacts import conda, golang
from kubewright.base.errors import Failure
from kubewright.base.files import notice
from kubewright.catalog import versions
from kubewright.scaffold import programs
from toolchain import CHECKOUT, VENV, install, offline

BIN = VENV / "bin"


def setup_tests() -> None:
    install.setup()
    programs.require(programs.SSH)


def lint() -> None:
    """Runs every linter, so that one run shows all that is wrong."""
    go = golang.go()
    passed = {
        "ruff check": _run(BIN / "ruff", "check", "--quiet"),
        "ruff format": _run(BIN / "ruff", "format", "--check", "--quiet"),
        # components/ is checked as kubewright/components, which is the name that it is imported by.
        "mypy": _run(BIN / "mypy", "--no-error-summary", "kubewright", "toolchain", "benchmarks", "__main__.py"),
        "import-linter": _run(BIN / "lint-imports", "--no-cache", "--no-logo"),
        "shellcheck": _run(_shellcheck(), ".ci/run", *_sources(".sh")),
        "actionlint": _actionlint(),
        "gofmt": _formatted(go),
        # With each build's own flags, or Go would compile every dependency a second time.
        "go vet (agent)": _run(
            go, "vet", "-trimpath", "./...", cwd=versions.AGENT_SOURCE, env=offline.go_environment() | {"GOOS": "linux"}
        ),
        "go vet (plugins)": _run(go, "vet", "./...", cwd=offline.PLUGINS, env=offline.go_environment()),
    }
    if failed := [name for name, fine in passed.items() if not fine]:
        raise Failure(f"Failed: {', '.join(failed)}")
    notice(f"Passed: {', '.join(passed)}")


def test_go() -> None:
    if not _run(golang.go(), "test", "-trimpath", "./...", cwd=versions.AGENT_SOURCE, env=offline.go_environment()):
        raise Failure("The agent's tests failed.")


def _run(*command: str | Path, cwd: Path = CHECKOUT, env: Mapping[str, str] | None = None) -> bool:
    return subprocess.call(command, cwd=cwd, env=env) == 0


def _shellcheck() -> str | Path:
    if (BIN / "shellcheck").exists():
        return BIN / "shellcheck"
    programs.require({"shellcheck": "shellcheck"})
    return "shellcheck"


def _actionlint() -> bool:
    program = conda.environment("actionlint==1.7.12", dependencies=False) / "bin" / "actionlint"
    workflows = sorted((CHECKOUT / "examples" / "ci" / "github").glob("*.yml"))
    return _run(program, f"-shellcheck={_shellcheck()}", "-pyflakes=", *workflows)


def _formatted(go: Path) -> bool:
    root = subprocess.check_output([go, "env", "GOROOT"], env=offline.go_environment(), text=True).strip()
    gofmt = next(file for file in (Path(root) / "bin" / "gofmt", go.with_name("gofmt")) if file.exists())
    done = subprocess.run([gofmt, "-d", *_sources(".go")], cwd=CHECKOUT, stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="", flush=True)
    return not done.returncode and not done.stdout


def _sources(suffix: str) -> list[Path]:
    """Not through git: a checkout may be an unpacked archive."""
    found = []
    for folder, inner, files in os.walk(CHECKOUT):
        inner[:] = [name for name in inner if not name.startswith(".") and name not in ("build", "venv")]
        found += [Path(folder, name).relative_to(CHECKOUT) for name in files if name.endswith(suffix)]
    return sorted(found)
