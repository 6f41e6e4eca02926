"""Specs, views and hostile text for the renderers' tests, and a reader of unit files."""

import re
from collections import defaultdict

from hypothesis import reject, settings
from hypothesis import strategies as st

from kubewright.render import control_plane, etcd, payloads
from kubewright.render.view import View
from kubewright.spec import SpecError, from_mapping

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)

PIECES = [*" \t\"'\\$%;#&|<>(){}[]*?!~`=,:-a0\u00e9\U0001f600", "$HOME", "${PATH}", "%n", "\\x41", "\\n", "no", "1e3"]
BREAKS = ["\n", "\r", "\x1b", "\x7f", "\x85", "\u2028", "\\\n", "\n[Service]\n"]
LINE = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
#: Anything but NUL, which no argument or variable can hold.
TEXT = st.lists(st.sampled_from(PIECES + BREAKS), max_size=8).map("".join) | st.text(
    st.characters(codec="utf-8", exclude_characters="\0"), max_size=12
)

CONTROLLER, WORKER = "c-control-1", "c-work-1"
VM = {"cgroup": 2, "container": False, "resolv_conf": "/etc/resolv.conf"}
LEAVES = (*control_plane.LEAVES, *etcd.LEAVES, "sa")
CERTIFICATES = {name: f"{name}\n" for name in (*LEAVES, "client-ca", "server-ca", "etcd/ca", "front-proxy-ca")}
KEYS = {name: f"key of {name}\n" for name in LEAVES} | {"salt": "salt"}


def spec_of(work=None, pools=None, **sections):
    pools = {
        "control": {"role": "control-plane", "count": 3},
        "work": {"role": "worker", "count": 2, **(work or {})},
        **(pools or {}),
    }
    return from_mapping({"local": {}, "network": {"nodes": "10.0.0.0/24"}, "pools": pools, **sections}, "c")


def accepted(**sections):
    """In a property test: a spec, unless the loader refuses that text."""
    try:
        return spec_of(**sections)
    except SpecError:
        reject()


def view_of(spec, name, **facts):
    def address(node):
        return f"10.0.0.{ {'control-plane': 10, 'etcd': 20, 'worker': 100}[node.role] + int(node.key) }"

    node = next(node for node in spec.nodes if node.name == name)
    controllers, members = (
        {each.name: address(each) for each in nodes} for nodes in (spec.controllers, spec.etcd_members)
    )
    return View(spec, node, address(node), VM | facts, controllers, members, "192.0.2.5", "10.0.0.5", CERTIFICATES)


def public(spec, name, **facts):
    return payloads.public(view_of(spec, name, **facts), payloads.access("debian", [], None))


def content(files, ending):
    (found,) = (file.content for file in files if file.path.endswith(ending))
    return found


def settings_of(unit):
    """Each key's values, as systemd.syntax(7) reads them."""
    found, held = defaultdict(list), ""
    for line in re.split("[\n\r\0]", unit):
        if line.lstrip(" \t").startswith(("#", ";")):
            continue
        if (len(line) - len(line.rstrip("\\"))) % 2:
            held += line[:-1] + " "
            continue
        key, equals, value = (held + line).partition("=")
        held = ""
        if equals:
            found[key.strip(" \t")].append(value.strip(" \t"))
    return found


def words_of(value, command=True):
    """Quotes and C escapes, then specifiers, then a command's variables. What systemd would expand is marked."""
    named = dict(zip("abfnrtvs\\\"'", "\a\b\f\n\r\t\v \\\"'", strict=True))

    def unquoted(match):
        if match[1] is not None or match[2] is not None:
            return match[1] or match[2] or ""
        return match[0]

    def unescaped(match):
        return chr(int(match[1], 16)) if match[1] else named[match[2]]

    quoted = r'"((?:[^"\\]|\\.)*)"|\'((?:[^\'\\]|\\.)*)\''
    raw = [match[0] for match in re.finditer(rf"""(?:{quoted}|\\.|[^ \t"'\\])+|["'\\]""", value)]
    assert not {";", '"', "'", "\\"} & set(raw), f"a second command, or an open quote: {value}"
    words = [re.sub(r"\\(?:x([0-9a-f]{2})|(.))", unescaped, re.sub(rf"{quoted}|\\.", unquoted, word)) for word in raw]
    for sign in "%$" if command else "%":
        words = [re.sub(rf"\{sign}(.?)", lambda m, s=sign: s if m[1] == s else "<expanded>", word) for word in words]
    return words


def flags_of(files, unit):
    (start,) = settings_of(content(files, f"/{unit}"))["ExecStart"]
    return dict(word[2:].split("=", 1) for word in words_of(start) if word.startswith("--"))


def environment_of(files, unit):
    lines = settings_of(content(files, f"/{unit}"))["Environment"]
    return dict(word.split("=", 1) for line in lines for word in words_of(line, command=False))
