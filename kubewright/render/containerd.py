"""containerd's files: its settings, registries, proxy and the images that come with the node."""

import json
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from kubewright.base import layout
from kubewright.catalog import selection, versions
from kubewright.catalog.reference import has_api_path
from kubewright.render import trust, units
from kubewright.render.files import File, private
from kubewright.render.view import View
from kubewright.spec.containerd import RUNC_SHIM
from kubewright.spec.model import RuntimeClass, Spec

UNIT = "containerd.service"
SOCKET = "unix:///run/containerd/containerd.sock"
# Not /etc/containerd: containerd would also import what another installation left there.
FOLDER = f"{layout.SETTINGS}/containerd"
CAS = f"{FOLDER}/trusted-cas"
#: What containerd runs in place of the host's programs.
WRAPPERS = "/opt/kubewright/containerd"
APPARMOR_PARSER = Path(__file__).parents[1] / "scripts" / "apparmor-parser.sh"


def toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def cgroup_driver(view: View) -> str:
    """The one value behind both the kubelet's and the runtime's setting. systemd cannot delegate v1 in a container."""
    return "cgroupfs" if view.facts["container"] and view.facts["cgroup"] == 1 else "systemd"


def files(view: View) -> list[File]:
    spec = view.spec
    extra = ["Delegate=yes", "KillMode=process", "TasksMax=infinity"]
    # It looks for its shim on the PATH first, where the host may have another version.
    path = [view.folder("containerd"), units.PATH]
    if not view.facts["container"]:
        # Containers inherit the soft limit, and many programs never raise it.
        extra += ["OOMScoreAdjust=-999", "LimitNOFILE=1048576"]
        path.insert(1, WRAPPERS)
    environment = {"PATH": ":".join(path), **trust.environment(view, CAS)}
    command = [view.program("containerd")]
    images = selection.loaded_images(spec)
    return [
        units.service(UNIT, command, {"config": f"{FOLDER}/config.toml"}, environment=environment, extra=extra),
        File(f"{FOLDER}/config.toml", _config(view), (UNIT,)),
        *(File(f"{FOLDER}/conf.d/{name}.toml", text, (UNIT,)) for name, text in _drop_ins(view).items()),
        *(_mirrors(host, registry.mirrors) for host, registry in spec.registries.items() if registry.mirrors),
        *trust.files(spec, CAS, UNIT),
        File(
            f"{layout.SETTINGS}/images",
            "".join(f"{name} {layout.STORE}/{image.directory}/image.tar\n" for name, image in images.items()),
        ),
        File(f"{WRAPPERS}/apparmor_parser", APPARMOR_PARSER.read_text(), mode="0755"),
        view.tool("containerd", "ctr"),
        *_crictl(view),
        # A running container's shim remembers this path, so it must outlast the version.
        view.tool("runc"),
    ]


def _drop_ins(view: View) -> dict[str, str]:
    """containerd reads them in the order of their names, and a later one counts over an earlier one."""
    classes = [_handler(view, *each) for each in view.spec.runtime_classes_of(view.node.pool).items()]
    own = view.pool.containerd
    return {
        **({"classes": "\n".join(["version = 3\n", *classes])} if classes else {}),
        **{f"cluster-{name}": text for name, text in view.spec.containerd.items() if name not in own},
        **{f"pool-{name}": text for name, text in own.items()},
    }


def _handler(view: View, name: str, runtime: RuntimeClass) -> str:
    table = f'plugins."io.containerd.cri.v1.runtime".containerd.runtimes.{name}'
    text = f"[{table}]\nruntime_type = {toml(runtime.runtime_type)}\n"
    if runtime.runtime_type == RUNC_SHIM:
        text += f"\n[{table}.options]\nBinaryName = {toml(runtime.binary or f'{layout.BIN}/runc')}\n"
        text += f"SystemdCgroup = {json.dumps(cgroup_driver(view) == 'systemd')}\n"
    return text


def _crictl(view: View) -> list[File]:
    """With settings of its own, since /etc/crictl.yaml may be the user's."""
    settings = File(f"{layout.SETTINGS}/crictl.yaml", f"runtime-endpoint: {SOCKET}\nimage-endpoint: {SOCKET}\n")
    script = f'#!/bin/sh\nCRI_CONFIG_FILE={settings.path} exec {view.program("crictl")} "$@"\n'
    return [settings, File(f"{layout.BIN}/crictl", script, mode="0755")]


def keys(spec: Spec, variables: Mapping[str, str]) -> list[File]:
    """A registry's login goes to its mirrors if it has any, else to the registry itself."""
    logins = {
        urlsplit(url).netloc: (registry.username or "", variables[registry.password_env])
        for host, registry in spec.registries.items()
        if registry.password_env
        for url in registry.mirrors or [f"//{'registry-1.docker.io' if host == 'docker.io' else host}"]
    }
    sections = [
        f'[plugins."io.containerd.cri.v1.images".registry.configs.{toml(server)}.auth]\n'
        f"username = {toml(username)}\npassword = {toml(password)}\n"
        for server, (username, password) in logins.items()
    ]
    return [private(f"{FOLDER}/conf.d/logins.toml", "version = 3\n" + "".join(sections), UNIT)] if sections else []


def _config(view: View) -> str:
    pause = versions.image_name(versions.artifact("pause-image", view.spec.kubernetes.version))
    return f"""version = 3
imports = ["{FOLDER}/conf.d/*.toml"]

[plugins."io.containerd.cri.v1.images".pinned_images]
sandbox = "{pause}"

[plugins."io.containerd.cri.v1.images".registry]
config_path = "{FOLDER}/registries"

[plugins."io.containerd.cri.v1.runtime"]
restrict_oom_score_adj = {json.dumps(view.facts["container"])}
disable_apparmor = {json.dumps(view.facts["container"])}

[plugins."io.containerd.cri.v1.runtime".cni]
bin_dirs = ["{view.folder("cni")}", "/opt/cni/bin"]

[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc.options]
BinaryName = "{layout.BIN}/runc"
SystemdCgroup = {json.dumps(cgroup_driver(view) == "systemd")}
"""


def _mirrors(host: str, mirrors: tuple[str, ...]) -> File:
    """The last mirror stands in for the registry itself, so that no pull falls back to it."""

    def settings(url: str) -> str:
        return f'capabilities = ["pull", "resolve"]\noverride_path = {json.dumps(has_api_path(url))}\n'

    *first, last = dict.fromkeys(mirrors)
    text = f"server = {toml(last)}\n{settings(last)}" + "".join(f"[host.{toml(url)}]\n{settings(url)}" for url in first)
    return File(f"{FOLDER}/registries/{host}/hosts.toml", text)
