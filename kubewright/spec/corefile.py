"""Reads the parts of a Corefile that a cluster file gives, far enough to know what they switch on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kubewright.spec import scalars, values
from kubewright.spec.problems import closest, quoted

#: Those that the offline source builds too, so that a file means the same with either source.
PLUGINS = ("cache", "errors", "forward", "hosts", "loadbalance", "log", "rewrite", "template")
#: kubewright's server has these already.
ONLY_IN_SERVERS = ("loop", "prometheus")
RESERVED = ("health", "kubernetes", "ready", "reload", *ONLY_IN_SERVERS)
RESOLVERS = "/etc/resolv.conf"
METRICS = ":9153"
#: A pod's annotations hold the whole Corefile, and have 256 KiB.
MAX_BYTES = 65536
MAX_DEPTH = 3
_WORD = re.compile(r'#.*|"(?:[^"\\]|\\.)*"|[^\s#]+')


@dataclass(frozen=True)
class Block:
    """A server or a plugin: the words of its first line, and what its braces hold."""

    words: tuple[str, ...]
    body: tuple["Block", ...] | None = None

    @property
    def name(self) -> str:
        return self.words[0]

    def has(self, name: str) -> bool:
        return any(each.name == name for each in self.body or ())

    def lines(self) -> Iterator[str]:
        yield " ".join(self.words if self.body is None else (*self.words, "{"))
        if self.body is not None:
            yield from (f"    {line}" for each in self.body for line in each.lines())
            yield "}"


def parse(text: str) -> tuple[Block, ...]:
    """Stricter than CoreDNS, which reads on after a misplaced brace and may take the rest for something else."""
    if len(text.encode()) > MAX_BYTES:
        raise ValueError(f"is over the limit of {MAX_BYTES:,} bytes, serve such data from a stub domain's server")
    heads: list[tuple[str, ...]] = []
    bodies: list[list[Block]] = [[]]
    for number, line in enumerate(text.splitlines(), 1):
        words = tuple(word for word in _WORD.findall(line) if not word.startswith("#"))
        opens = len(words) > 1 and words[-1] == "{"
        if words == ("}",) and heads:
            body = bodies.pop()
            bodies[-1].append(Block(heads.pop(), tuple(body)))
        elif problem := _unreadable(words[:-1] if opens else words):
            raise ValueError(f"has on its line {number} {problem}")
        elif opens and len(heads) == MAX_DEPTH:
            raise ValueError(f"has on its line {number} more levels of braces than any plugin takes, close one")
        elif opens:
            heads.append(words[:-1])
            bodies.append([])
        elif words:
            bodies[-1].append(Block(words))
    if heads:
        raise ValueError(f"never closes the brace after {quoted(heads[-1][0])}, add `}}` on a line of its own")
    return tuple(bodies[0])


def _unreadable(words: tuple[str, ...]) -> str | None:
    for word in words:
        if word.strip('"') in ("{", "}"):
            return "a stray brace, put `{` at the end of a line, and `}` on a line of its own"
        if word.startswith('"') and not re.fullmatch(r'"(?:[^"\\]|\\.)*"', word):
            return "a quote that does not end there, close it"
        if not word.replace("\t", " ").isprintable():
            return "an invisible character, retype that line"
        if re.search(r"\{[$%]", word):
            return "an environment variable, which CoreDNS's pods do not have, write its value"
    if words and words[0].strip('"') == "import":
        return "an import, and CoreDNS's pods have no other file, paste its text"
    return None


def plugins(text: str) -> str:
    for plugin in parse(text):
        if plugin.body is not None and "." in plugin.name:
            raise ValueError(f"has the server {quoted(plugin.name)}, move it to `dns.extra_servers`")
        if plugin.name in RESERVED:
            raise ValueError(f"has the plugin {plugin.name}, which is part of kubewright's own wiring, remove it")
        _check_plugin(plugin, PLUGINS)
    return text


def servers(text: str) -> str:
    for server in parse(text):
        if not server.body or server.name in PLUGINS:
            fix = "write `example.org { ... }` with plugins in it, or move it to `dns.extra_plugins`"
            raise ValueError(f"has {quoted(server.name)} outside a server, {fix}")
        zones(server)
        for plugin in server.body:
            _check_plugin(plugin, (*PLUGINS, *ONLY_IN_SERVERS))
    return text


def job_of(plugin: Block) -> tuple[str, str]:
    """Its name, and the zone of a `forward`. A user's plugin takes the place of kubewright's with the same job."""
    return plugin.name, plugin.words[1].lower().removesuffix(".") if plugin.name == "forward" else ""


def zones(server: Block) -> list[str]:
    found = []
    for key in " ".join(server.words).replace(",", " ").split():
        zone = key.removeprefix("dns://").removesuffix(":53")
        if zone == ".":
            raise ValueError("has a server for `.`, which is kubewright's, move its plugins to `dns.extra_plugins`")
        if ":" in zone:
            raise ValueError(f"has the server {quoted(key)}, which no pod would ask, give a zone on port 53")
        found.append(values.domain(zone))
    if not found:
        raise ValueError("has a server with no zone, name one")
    return found


def _check_plugin(plugin: Block, known: tuple[str, ...]) -> None:
    name, arguments = plugin.name, plugin.words[1:]
    if name not in known:
        guess = closest(name, known)
        fix = f"did you mean {guess}?" if guess else f"use one of {', '.join(known)}"
        raise ValueError(f"has {quoted(name)}, which is not among the plugins that a file may use, {fix}")
    if name == "prometheus" and arguments != (METRICS,):
        raise ValueError(f"serves metrics where nothing scrapes them, write `prometheus {METRICS}`")
    if name == "forward":
        if len(arguments) < 2:
            raise ValueError("has a `forward` with no resolver, write one like `forward . 10.0.0.53`")
        if arguments[0] != ".":
            values.domain(arguments[0])
        for to in set(arguments[1:]) - {RESOLVERS}:
            upstream(re.sub("^(dns|tls)://", "", to))
    named = arguments[:1] if name == "hosts" else ()
    files = [word for word in named if "/" in word and word != "/etc/hosts"]
    files += [word for each in plugin.body or () if each.name == "tls" for word in each.words[1:]]
    if files:
        raise ValueError(f"names the file {quoted(files[0])}, which CoreDNS's pods do not have, leave it out")


def upstream(text: str) -> str:
    address, colon, port = text.partition(":")
    values.resolver(scalars.address(address))
    if colon and not (re.fullmatch("[1-9][0-9]{0,4}", port) and int(port) <= 65535):
        raise ValueError(f"{quoted(text)} has no port within 1-65535, write one like 10.0.0.53 or 10.0.0.53:5353")
    return text
