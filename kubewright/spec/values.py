"""Checks of single values. Each returns the normal form, or raises ValueError with "cause, fix"."""

import posixpath
import re
from ipaddress import IPv4Address, IPv4Network
from urllib.parse import urlsplit

from kubewright.base import layout
from kubewright.spec import go_values, scalars
from kubewright.spec.limits import MAX_NODES
from kubewright.spec.problems import quoted

OLDEST_MINOR, NEWEST_MINOR = 32, 37
NEWEST = f"1.{NEWEST_MINOR}.2"
OWN_FOLDERS = (layout.KUBERNETES, layout.SETTINGS, "/opt/kubewright", layout.STATE, "/var/lib/etcd")
#: The files that kubewright writes outside those folders.
_OWN_FILES = re.compile(
    r"/etc/systemd/system/(etcd|containerd|kubelet|kube-(proxy|apiserver|controller-manager|scheduler)|kubewright-[\w-]+)"
    r"\.(service|timer)"
    r"|/etc/(modules-load\.d|NetworkManager/conf\.d|systemd/timesyncd\.conf\.d|chrony/conf\.d)/kubewright\.conf"
    r"|/etc/systemd/logind\.conf\.d/zz-kubewright\.conf"
    r"|/etc/systemd/system/(locksmithd|zincati)\.service\.d/kubewright\.conf"
    r"|/etc/sysctl\.d/zz-kubewright\.conf|/etc/systemd/network/00-kubewright\.network"
    r"|/etc/chrony/sources\.d/kubewright\.sources|/var/lib/kubelet/config\.yaml"
)
_LABEL = "[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_DOMAIN = rf"{_LABEL}(?:\.{_LABEL})*"
_LABEL_PART = "[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"


def _require(text: str, pattern: str, what: str, fix: str) -> str:
    if not re.fullmatch(pattern, text):
        raise ValueError(f"{quoted(text)} is not {what}, {fix}")
    return text


def name(text: str) -> str:
    fix = "use up to 63 letters (a-z), digits and hyphens, with no hyphen at either end"
    return _require(text.lower(), _LABEL, "usable in a host name", fix)


def node_name(text: str) -> str:
    return _require(text.lower(), _DOMAIN, "a Node's name", "write it as `kubectl get nodes` shows it")


def ca_hash(text: str) -> str:
    return _require(text.lower(), "sha256:[0-9a-f]{64}", "the hash of a CA", "take it from `kubewright adopt`")


def version(text: str) -> str:
    found = re.fullmatch(r"[vV]?([0-9]{1,4})\.([0-9]{1,4})(\.(?:0|[1-9][0-9]{0,3}))?", text)
    if not found:
        raise ValueError(f"{quoted(text)} is not a Kubernetes release, write one like {NEWEST}")
    if found[1] != "1" or found[2] not in map(str, range(OLDEST_MINOR, NEWEST_MINOR + 1)):
        raise ValueError(f"{text} is not supported, choose a release from 1.{OLDEST_MINOR}.0 to 1.{NEWEST_MINOR}.x")
    if not found[3]:
        raise ValueError(f"{text} has no patch number, give the whole release, like 1.{found[2]}.0")
    return text.lstrip("vV")


def domain(text: str) -> str:
    _no_login(text)
    found = text.lower().removesuffix(".")
    if len(found) > 253 or re.fullmatch("[0-9.]+", found):
        raise ValueError(f"{quoted(text)} is not a DNS name, write one like k8s.example.org")
    return _require(found, _DOMAIN, "a DNS name", "write one like k8s.example.org, in ASCII, with no scheme or port")


def address_or_domain(text: str) -> str:
    return str(scalars.address(text)) if re.fullmatch("[0-9./]+", text) else domain(text)


def subject_name(text: str) -> str:
    return f"*.{domain(text[2:])}" if text.startswith("*.") else address_or_domain(text)


def host_address(text: str) -> str:
    if "@" in text or ":" in text:
        raise ValueError("is not a bare IPv4 address or host name, give `user` and `port` as keys of their own")
    address_or_domain(text.replace("_", "x"))  # Companies' host names have underscores, and resolvers allow them.
    return text  # OpenSSH tells its aliases apart by case.


def resolver(address: IPv4Address) -> IPv4Address:
    if address.is_loopback or address.is_unspecified or address.is_multicast or address.is_reserved:
        raise ValueError(f"{address} cannot be reached from a pod, give the address of the resolver on the network")
    return address


def user(text: str) -> str:
    return _require(text, r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,127}", "a user name", "use letters, digits and _ . @ -")


def variable(text: str) -> str:
    if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", text):  # Not quoted back: it may be the password.
        raise ValueError("is not the name of an environment variable, give the name alone, like REGISTRY_PASSWORD")
    return text


def label_key(text: str) -> str:
    fix = "write name or example.org/name, the name up to 63 letters, digits and _ . -"
    return _require(text, rf"(?:(?=[^/]{{1,253}}/){_DOMAIN}/)?{_LABEL_PART}", "a Kubernetes key", fix)


def label_value(text: str) -> str:
    fix = "use up to 63 letters, digits and _ . -, with a letter or digit at each end"
    return _require(text.strip(), f"(?:{_LABEL_PART})?", "a Kubernetes label value", fix)


def taint_parts(text: str) -> dict[str, str]:
    pair, colon, effect = text.rpartition(":")
    if not colon:
        raise ValueError(f"{quoted(text)} has no effect, write key=value:NoSchedule")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect}


def feature_gate(text: str) -> str:
    return _require(text, "[A-Z][A-Za-z0-9]{0,127}", "a feature gate's name alone", "write `SomeFeature: true`")


def policy_version(text: str) -> str:
    if text.lower() == "latest":
        return "latest"
    return "v" + _require(text.lstrip("vV"), r"1\.(?:0|[1-9][0-9]?)", "a minor release", "write v1.34 or latest")


def quantity(text: str) -> str:
    if (amount := go_values.quantity(text)) is None or amount < 0:
        raise ValueError(f"{quoted(text)} is not a quantity of 0 or more, write one like 250m or 120Mi")
    return text


def unit(text: str) -> str:
    """As for systemctl, a name alone is a service's."""
    _require(text, r"[A-Za-z0-9_][A-Za-z0-9_.:@-]{0,199}", "a systemd unit", "write one like chrony.service")
    if re.search(r"\.(target|mount|automount|swap|device|slice|scope)$", text):
        raise ValueError(f"{quoted(text)} is not a service, a timer, a socket or a path, name one of those")
    return text if re.search(r"\.(service|timer|socket|path)$", text) else f"{text}.service"


def runtime_type(text: str) -> str:
    fix = "write one like io.containerd.runsc.v1"
    return _require(text, r"[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+){1,8}", "the name of a shim of containerd", fix)


def program(text: str) -> str:
    return _require(text, r"(?:/[\w.+@-]+)+", "a program's absolute path", "write one like /usr/bin/crun")


def count_or_percentage(text: str) -> int | str:
    if share := re.fullmatch("([1-9][0-9]?|100) ?%", text):
        return f"{share[1]}%"
    if text.endswith("%"):
        raise ValueError(f"{quoted(text)} is not a whole percentage from 1% to 100%, write one like 25%")
    if not 1 <= (count := scalars.integer(text)) <= MAX_NODES:
        raise ValueError(f"{count} is outside the limits, give 1 to {MAX_NODES:,}")
    return count


def nodes_of(amount: int | str, size: int) -> int:
    """A percentage is rounded down, as for a Deployment, but a rollout always gets one node."""
    return amount if isinstance(amount, int) else max(1, size * int(amount.removesuffix("%")) // 100)


def ports(text: str) -> str:
    found = re.fullmatch(r"([1-9][0-9]{0,4})(?: *[-\u2013] *([1-9][0-9]{0,4}))?", text)
    if not found or not int(found[1]) <= int(found[2] or found[1]) <= 65535:
        raise ValueError(f"{quoted(text)} is not a port or a range within 1-65535, write 443 or 30000-32767")
    return "-".join(filter(None, found.groups()))


def duration(text: str) -> str:
    return _require(text, r"0|(?:[0-9]+(?:\.[0-9]+)?(?:ns|us|ms|s|m|h))+", "a duration", "write one like 90s or 1h30m")


def lifetime(text: str) -> str:
    found = re.sub(r"\s", "", text)
    if not (re.fullmatch(r"([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?", found) and seconds(found)):
        raise ValueError(f"{quoted(text)} is not a length of time, write one like 90m, 8h or 2d12h")
    return found


def seconds(lifetime: str) -> int:
    units = {"d": 86400, "h": 3600, "m": 60, "s": 1}
    return sum(int(count) * units[unit] for count, unit in re.findall("([0-9]+)([dhms])", lifetime))


def mode(text: str) -> str:
    return _require(text, "(?:0o?)?[0-7]{3,4}", "an octal mode", "write one like 0644").replace("o", "")[-4:].zfill(4)


def node_path(text: str) -> str:
    normal = "/" + posixpath.normpath(f"/{text}").lstrip("/")
    if text != normal or text == "/":
        raise ValueError(
            f"{quoted(text)} is not a file's absolute path, start with / and leave out //, .. and a last /"
        )
    for folder in OWN_FOLDERS:
        if f"{text}/".startswith(f"{folder}/") or folder.startswith(f"{text}/"):
            raise ValueError(f"{quoted(text)} clashes with {folder}, which is kubewright's own, choose another folder")
    if _OWN_FILES.fullmatch(text):
        raise ValueError(f"{quoted(text)} is written by kubewright, choose another name, or use a drop-in for a unit")
    return text


def script(text: str) -> str:
    if "\0" in text:
        raise ValueError("has a NUL character that no shell can read, remove it")
    return text


def url(text: str) -> str:
    _no_login(text)
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.port != 0 and host_address(parts.hostname or "")
    except ValueError:
        usable = False
    if not usable or not re.fullmatch(r"[A-Za-z0-9._~:/%+,=-]+", text):  # Not quoted back: a query may hold a token.
        raise ValueError("is not a plain http(s) URL, write one like https://host.example.org:8443, with no query")
    return parts.geturl().rstrip("/")


def registry(text: str) -> str:
    _no_login(text)
    fix = "write its host as image names have it, like docker.io or registry.example.org:5000"
    return _require(text.lower(), f"{_DOMAIN}(?::[1-9][0-9]{{0,4}})?", "a registry", fix)


def image_reference(text: str) -> str:
    part = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
    tag, digest = "(?::[A-Za-z0-9_][A-Za-z0-9_.-]{0,127})?", "(?:@sha256:[0-9a-f]{64})?"
    pattern = f"(?=.{{1,460}}$)(?:{_DOMAIN}(?::[0-9]{{1,5}})?/)?{part}(?:/{part})*{tag}{digest}"
    return _require(text, pattern, "an image reference", "write one like registry.example.org/team/app:1.2")


def no_proxy(text: str) -> str:
    fix = "give one host, .domain, address or range for each entry of the list"
    return _require(text.lower(), r"\*|(?:\*?\.)?[a-z0-9_:][a-z0-9_.:/-]*", "a no_proxy entry", fix)


def _no_login(text: str) -> None:
    if "@" in text:
        raise ValueError("has credentials in it, which the state would hold in clear, remove the part before the @")


def https_url(text: str) -> str:
    """Kept as written: a token names its issuer letter for letter."""
    if not url(text).startswith("https://"):
        raise ValueError(f"{quoted(text)} is not an https:// URL, which the API server insists on, give one")
    return text


def object_path(text: str) -> str:
    fix = "use letters, digits, `-`, `_` and `.`, with `/` only between folders"
    return _require(text, r"[A-Za-z0-9][A-Za-z0-9_.-]*(?:/[A-Za-z0-9][A-Za-z0-9_.-]*)*", "a plain name in S3", fix)


def address_pair(addresses: IPv4Network) -> IPv4Network:
    if addresses.prefixlen < 8:
        raise ValueError(f"{addresses} would count as a node in every security group, give a /8 or a smaller range")
    return addresses


def metadata_key(text: str) -> str:
    if text.startswith("kubewright_"):
        raise ValueError(f"{quoted(text)} starts like kubewright's own keys, choose another")
    return _require(text, r"[A-Za-z0-9_:. -]{1,255}", "a key that Nova takes", "use up to 255 letters, digits and _:.-")


def metadata_value(text: str) -> str:
    return _require(text, r".{1,255}", "a value that Nova takes", "use up to 255 characters")


def server_tag(text: str) -> str:
    return _require(text, r"[^,/]{1,60}", "a tag that Nova takes", "use up to 60 characters, without commas or slashes")


def minor(version: str) -> int:
    """0 for what is no version. The kubelets of another stack's pool may report anything."""
    part = [*version.split("."), ""][1]
    return int(part) if part.isdecimal() and len(part) < 9 else 0
