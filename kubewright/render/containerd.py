"""containerd's files: its settings, registries, proxy and the images that come with the node."""

import json
from collections.abc import Mapping
from urllib.parse import urlsplit

from kubewright import layout
from kubewright.artifacts import catalog
from kubewright.render import units
from kubewright.render.files import File, private
from kubewright.render.view import View
from kubewright.spec.model import Spec

UNIT = "containerd.service"
# Not /etc/containerd: containerd would also import what another installation left there.
FOLDER = f"{layout.SETTINGS}/containerd"
CAS = f"{layout.SETTINGS}/trusted-cas"


def toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def cgroup_driver(view: View) -> str:
    """The one value behind both the kubelet's and the runtime's setting. systemd cannot delegate v1 in a container."""
    return "cgroupfs" if view.facts["container"] and view.facts["cgroup"] == 1 else "systemd"


def files(view: View) -> list[File]:
    spec = view.spec
    extra = ["Delegate=yes", "KillMode=process", "TasksMax=infinity"]
    if not view.facts["container"]:
        extra += ["OOMScoreAdjust=-999", "LimitNOFILE=1024:1048576"]
    environment = {"SSL_CERT_DIR": f"{CAS}:/etc/ssl/certs:/etc/pki/tls/certs", **proxy_environment(view)}
    command = [view.program("containerd")]
    images = [*(catalog.artifact(name, spec.kubernetes.version) for name in catalog.IMAGES), *extra_images(spec)]
    return [
        units.service(UNIT, command, {"config": f"{FOLDER}/config.toml"}, environment=environment, extra=extra),
        File(f"{FOLDER}/config.toml", _config(view), (UNIT,)),
        *(_mirrors(host, registry.mirrors) for host, registry in spec.registries.items() if registry.mirrors),
        *(File(f"{CAS}/{index}.crt", path.read_text(), (UNIT,)) for index, path in enumerate(spec.trusted_cas)),
        File(
            f"{layout.SETTINGS}/images",
            "".join(f"{catalog.image_name(image)} {layout.STORE}/{image.directory}/image.tar\n" for image in images),
        ),
        view.tool("containerd", "ctr"),
        # A running container's shim remembers this path, so it must outlast the version.
        view.tool("runc"),
    ]


def extra_images(spec: Spec) -> list[catalog.Artifact]:
    return [catalog.extra_image(reference) for reference in spec.artifacts.images]


def keys(spec: Spec, passwords: Mapping[str, str]) -> list[File]:
    """`passwords` are by registry. They go to its mirrors if it has any, else to the registry itself."""
    logins = {
        urlsplit(url).netloc: (spec.registries[host].username or "", password)
        for host, password in passwords.items()
        for url in spec.registries[host].mirrors or [f"//{'registry-1.docker.io' if host == 'docker.io' else host}"]
    }
    sections = [
        f'[plugins."io.containerd.cri.v1.images".registry.configs.{toml(server)}.auth]\n'
        f"username = {toml(username)}\npassword = {toml(password)}\n"
        for server, (username, password) in logins.items()
    ]
    return [private(f"{FOLDER}/conf.d/logins.toml", "version = 3\n" + "".join(sections), UNIT)] if sections else []


def proxy_environment(view: View) -> dict[str, str]:
    spec, proxy = view.spec, view.spec.proxy
    if proxy is None:
        return {}
    own = [spec.network.nodes, view.address, *view.controllers.values(), view.api_address, spec.api.dns_name]
    cluster = [spec.network.pods, spec.network.services, ".svc", f".{spec.kubernetes.cluster_domain}"]
    direct = dict.fromkeys(str(each) for each in ["localhost", "127.0.0.0/8", *own, *cluster, *proxy.no_proxy] if each)
    chosen = {"HTTP_PROXY": proxy.http, "HTTPS_PROXY": proxy.https or proxy.http, "NO_PROXY": ",".join(direct)}
    return {name: value for name, value in chosen.items() if value}


def _config(view: View) -> str:
    pause = catalog.image_name(catalog.artifact("pause-image", view.spec.kubernetes.version))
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
    sections = [
        f'[host.{toml(url)}]\ncapabilities = ["pull", "resolve"]\noverride_path = {json.dumps("/v2" in urlsplit(url).path)}\n'
        for url in mirrors
    ]
    return File(f"{FOLDER}/registries/{host}/hosts.toml", f"server = {toml(mirrors[-1])}\n" + "".join(sections))
