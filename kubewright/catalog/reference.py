"""Image references, completed as containerd completes them."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from kubewright.base.errors import Failure

_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_HOST = re.compile(r"[A-Za-z0-9][A-Za-z0-9.-]*(?::[0-9]{1,5})?")
_REST = re.compile(rf"({_PART}(?:/{_PART})*)(?::(\w[\w.-]{{0,127}}))?(?:@(sha256:[0-9a-f]{{64}}))?", re.ASCII)


@dataclass(frozen=True)
class Reference:
    host: str
    repository: str
    version: str
    """The digest if there is one, or else the tag."""

    @classmethod
    def parse(cls, text: str) -> "Reference":
        host, slash, rest = text.partition("/")
        if not (slash and ("." in host or ":" in host or host == "localhost")):
            host, rest = "docker.io", text
        match = _REST.fullmatch(rest)
        if not (match and _HOST.fullmatch(host)):
            raise Failure(f"{text!r} is not an image reference. Write it like `registry.example.com/team/app:1.2`.")
        repository, tag, digest = match.groups()
        host = "docker.io" if host == "index.docker.io" else host
        if host == "docker.io" and "/" not in repository:
            repository = f"library/{repository}"
        return cls(host, repository, digest or tag or "latest")

    @property
    def full_name(self) -> str:
        return f"{self.host}/{self.repository}{'@' if ':' in self.version else ':'}{self.version}"


def has_api_path(mirror: str) -> bool:
    """Whether this URL leads to a registry's API as it is. Any other needs `/v2` after it."""
    return "v2" in urlsplit(mirror).path.split("/")
