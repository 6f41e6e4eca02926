"""Pulumi and its plugins from the Go module proxy and conda-forge alone."""

import os
import subprocess
from pathlib import Path

from kubewright.artifacts import conda, golang
from kubewright.base.errors import Failure
from kubewright.base.files import file_digest, link_or_copy, notice
from toolchain import pins
from toolchain.layout import Toolchain, keyed, once

# Two modules, as the engine and the bridge do not compile against one version of Pulumi's SDK.
ENGINE = Path(__file__).parent / "go" / "engine"
PLUGINS = Path(__file__).parent / "go" / "plugins"


def install() -> Toolchain:
    engine = keyed("engine", pins.ENGINE, _sources(ENGINE))
    plugins = keyed("plugins", _sources(PLUGINS))
    root = keyed("offline", engine.name, plugins.name, pins.PLUGINS, pins.LANGUAGE_HOST, pins.TLS_PROVIDER)

    def fill(partial: Path) -> None:
        _assemble(Toolchain(partial), once(engine, _build_engine), once(plugins, _build_plugins))

    return Toolchain(once(root, fill))


def go_environment() -> dict[str, str]:
    """For this machine, whatever the user's shell is set up to build. Lint and tests share it, and so Go's cache."""
    inherited = {name: value for name, value in os.environ.items() if name not in ("GOOS", "GOARCH", "GOROOT")}
    ours = {"CGO_ENABLED": "0", "GOTOOLCHAIN": "local", "GOWORK": "off", "GOFLAGS": "-mod=readonly -buildvcs=false"}
    return inherited | ours


def _sources(module: Path) -> list[tuple[str, str]]:
    files = [module / "go.mod", module / "go.sum", *sorted(module.rglob("*.go"))]
    return [(str(file.relative_to(module)), file_digest(file)) for file in files if not file.name.endswith("_test.go")]


def _build_engine(into: Path) -> None:
    notice(f"Building Pulumi {pins.ENGINE} from source (once; about 8 minutes on two cores)")
    stamp = f"-X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v{pins.ENGINE}"
    _build(ENGINE, into, f"-s -w {stamp}", "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi")


def _build_plugins(into: Path) -> None:
    notice(f"Building the plugins {', '.join(pins.PLUGINS)} (once; about 5 minutes on two cores)")
    _build(PLUGINS, into, "-s -w", *(f"./{name}" for name in pins.PLUGINS))


def _build(module: Path, into: Path, link: str, *packages: str) -> None:
    command = [str(golang.go()), "build", f"-ldflags={link}", "-o", f"{into}/", *packages]
    done = subprocess.run(command, cwd=module, env=go_environment(), capture_output=True, text=True)
    if done.returncode:
        said = "\n".join(done.stderr.splitlines()[-15:])
        raise Failure(f"Building {module} failed. It needs a Go module proxy (GOPROXY).\n{said}")


def _assemble(toolchain: Toolchain, engine: Path, plugins: Path) -> None:
    link_or_copy(engine / "pulumi", toolchain.bin / "pulumi")
    host = conda.environment(pins.LANGUAGE_HOST, dependencies=False)
    # Not symbolic links: these programs look for their companions beside their real path.
    for name in ("pulumi-language-python", "pulumi-language-python-exec"):
        link_or_copy(host / "bin" / name, toolchain.bin / name)
    for name in pins.PLUGINS:
        link_or_copy(plugins / name, toolchain.plugin(name))
    [provider] = conda.environment(pins.TLS_PROVIDER, dependencies=False).glob("plugins/**/terraform-provider-tls_v*")
    link_or_copy(provider, toolchain.plugin("tls").with_name("terraform-provider-tls"))
