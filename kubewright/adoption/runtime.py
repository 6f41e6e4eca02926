"""containerd's settings, its registries and its proxy."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from kubewright.adoption.draft import Draft
from kubewright.adoption.found import Found, Host
from kubewright.catalog.reference import has_api_path
from kubewright.spec.containerd import VERSION

#: The last part of the settings that kubewright has its own of.
_WIRING = """BinaryName SystemdCgroup config_path disable_apparmor imports oom_score restrict_oom_score_adj sandbox
    sandbox_image version"""
WIRING = _WIRING.split()
#: With other values, images, pods or the pod network would not be found where they are.
PLACES = re.compile(
    r"root|state|grpc\.address|.*\.(snapshotter|bin_dirs?|conf_dir|default_runtime_name)|.*\.runtimes\.(?!runc\.).*"
)
CRI = ("io.containerd.cri.v1.images", "io.containerd.cri.v1.runtime")
#: What `registries` can say of a hosts.toml.
HOSTS_KEYS = {"server", "host", "capabilities", "override_path"}
DOCKER = "https://registry-1.docker.io"


def drop_in(host: Host, draft: Draft) -> str:
    """What a cluster file needs for this host's containerd, as TOML. It is empty if that is nothing."""
    lines = []
    for path, value in sorted(host.containerd.items()):
        name, is_of_runc = f"containerd {'.'.join(path)}", "runtimes" not in path or "runc" in path
        if (path[-1] in WIRING and is_of_runc) or "auth" in path:
            continue
        if path[-1] == "base_runtime_spec":
            draft.not_carried[name] = "containers get containerd's defaults, and the open files that its unit allows"
        elif "registry" in path:
            draft.cannot_carry(name, "kubewright reads mirrors from hosts.toml alone; give this one under `registries`")
        elif path[1:2] in [(each,) for each in CRI] and name not in draft.without:
            lines.append(f"{'.'.join(map(json.dumps, path))} = {json.dumps(value)}\n")
        elif PLACES.fullmatch(".".join(path)):
            draft.cannot_carry(
                name, "pods or images depend on it, and it is not in containerd 2's form or cannot be set"
            )
        else:
            draft.not_carried[name] = "it goes back to containerd's default; a drop-in under `containerd` can set it"
    return "".join([f"version = {VERSION}\n", *lines]) if lines else ""


def carry(found: Found, draft: Draft) -> None:
    """What a cluster file has once for all nodes."""
    given = [dict(_shared(host, draft)) for host in found.nodes]
    for name, key in sorted({each for settings in given for each in settings}):
        if all(settings.get((name, key)) == given[0].get((name, key)) for settings in given):
            draft.carry(name, key, given[0][name, key])
        else:
            draft.cannot_carry(name, "it differs between the hosts, and a cluster file has one value; make it the same")
    for setting in (each for each in draft.carried if each.key[-1] == "password_env"):
        draft.notes.append(f"Export the password for {setting.key[1]} as {setting.value}. It was not copied.")


def _shared(host: Host, draft: Draft) -> Iterator[tuple[tuple[str, tuple[str, ...]], Any]]:
    for registry, config in host.registries.items():
        name = f"containerd's hosts.toml for {registry}"
        if mirrors := _mirrors(name, registry, config, draft):
            yield (name, ("registries", registry, "mirrors")), mirrors
    for path, value in host.containerd.items():
        if "auth" not in path or not value or path[-1] == "password":
            continue
        server = path[path.index("auth") - 1] if path[-2] == "auth" else ""
        name, registry = (
            f"containerd's login for {server}",
            server.replace(DOCKER.removeprefix("https://"), "docker.io"),
        )
        if path[-1] == "username":
            yield (name, ("registries", registry, "username")), value
            yield (name, ("registries", registry, "password_env")), "PASSWORD_" + re.sub(r"\W", "_", registry).upper()
        else:
            draft.cannot_carry(name, "it has no user's name and password; give those under `registries`")
    for variable, value in host.proxy.items():
        key = variable.removesuffix("_proxy") if variable != "no_proxy" else variable
        listed = [each.strip() for each in value.split(",") if each.strip()]
        if host.proxy.keys() - {"no_proxy"}:
            yield (f"containerd's {variable}", ("proxy", key)), listed if key == "no_proxy" else value


def _mirrors(name: str, registry: str, config: Mapping[str, Any], draft: Draft) -> list[str]:
    """The last is the one that a pull falls back to."""
    own = DOCKER if registry == "docker.io" else f"https://{registry}"
    server = config.get("server", own).replace("https://docker.io", DOCKER)
    for url, each in ((server, config), *config.get("host", {}).items()):
        if more := sorted(key for key in each.keys() - HOSTS_KEYS if each[key]):
            draft.cannot_carry(name, f"it has {', '.join(more)}; a registry's CA goes under `trusted_cas`")
        elif not {"pull", "resolve"} <= set(each.get("capabilities", ("pull", "resolve"))):
            draft.cannot_carry(name, "kubewright asks every mirror both for tags and for layers")
        elif each.get("override_path", False) != has_api_path(url) and not url.rstrip("/").endswith("/v2"):
            draft.cannot_carry(name, "kubewright sets `override_path` for a mirror with /v2 in its path, and no other")
    mirrors = list(dict.fromkeys([*config.get("host", {}), server]))
    return [] if mirrors == [own] else mirrors
