"""Pulling images from an OCI registry."""

import base64
import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar
from urllib.parse import urlencode, urlsplit
from urllib.request import parse_http_list, parse_keqv_list

import msgspec
import requests

from kubewright.artifacts import image
from kubewright.artifacts.download import ca_bundle, checked, download, read_small, request, shown
from kubewright.artifacts.sources import RegistryAccess, Sources
from kubewright.base.errors import Failure
from kubewright.catalog.reference import Reference, has_api_path

T = TypeVar("T")
_DOCKER = "application/vnd.docker.distribution.manifest"
_INDEX, _MANIFEST = f"{image.OCI}.index.v1+json", f"{image.OCI}.manifest.v1+json"
_CHART = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
_ACCEPT = {"Accept": f"{_INDEX}, {_MANIFEST}, {_DOCKER}.list.v2+json, {_DOCKER}.v2+json"}


class _Platform(msgspec.Struct, frozen=True):
    os: str = ""
    architecture: str = ""


class _Descriptor(msgspec.Struct):
    digest: Annotated[str, msgspec.Meta(pattern=r"^sha256:[0-9a-f]{64}\Z")]
    mediaType: str = ""
    platform: _Platform = _Platform()


class _Document(msgspec.Struct):
    """An index or a manifest."""

    mediaType: str | None = None
    manifests: list[_Descriptor] | None = None
    config: _Descriptor | None = None
    layers: list[_Descriptor] = []


class _Token(msgspec.Struct):
    token: str = ""
    access_token: str = ""


@dataclass(frozen=True)
class Image:
    top: dict[str, Any]
    blobs: dict[str, bytes | Path]
    layers: list[Path]


@dataclass
class Repository:
    """One repository at one address, such as `https://host/v2`."""

    api: str
    name: str
    access: RegistryAccess | None = None
    ca_file: Path | None = None
    _headers: dict[str, str] = field(default_factory=dict, repr=False)

    def chart(self, tag: str) -> Path:
        """Download the archive of the Helm chart with this tag."""
        for layer in self._document(tag)[2].layers:
            if layer.mediaType == _CHART:
                return self._blob(layer)
        raise Failure(f"{self.name}:{tag} is not a Helm chart.")

    def image(self, version: str, arch: str) -> Image:
        """Download one platform of the image with this tag or digest."""
        digest, content, document = self._document(version)
        media_type = document.mediaType or (_MANIFEST if document.manifests is None else _INDEX)
        top = {"mediaType": media_type, "digest": digest, "size": len(content)}
        # The index stays, so that the image keeps the digest that it is known by.
        blobs: dict[str, bytes | Path] = {digest: content}
        if document.manifests is not None:
            digest, content, document = self._document(_choose(document.manifests, arch).digest)
            blobs[digest] = content
        if document.config is None:
            raise Failure(f"{version} is not an OCI or Docker schema 2 image.")
        blobs[document.config.digest] = config = self._blob(document.config)
        _choose([_Descriptor(digest=digest, platform=self._decode(config.read_bytes(), _Platform))], arch)
        layers = {layer.digest: self._blob(layer) for layer in document.layers}
        return Image(top, {**blobs, **layers}, [layers[layer.digest] for layer in document.layers])

    def _document(self, version: str) -> tuple[str, bytes, _Document]:
        url = f"{self.api}/{self.name}/manifests/{version}"
        content = read_small(checked(self._get(url)))
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        if ":" in version and digest != version:
            raise Failure(f"{url} is damaged: its digest is {digest}.")
        return digest, content, self._decode(content, _Document)

    def _decode(self, content: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(content, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise Failure(f"{self.api} does not answer as an OCI registry does.") from None

    def _blob(self, descriptor: _Descriptor) -> Path:
        url = f"{self.api}/{self.name}/blobs/{descriptor.digest}"
        return download(url, descriptor.digest.removeprefix("sha256:"), get=self._get)

    def _get(self, url: str) -> requests.Response:
        """Log in whenever asked to: a token can run out between two layers."""
        response = request(url, _ACCEPT | self._headers, self.ca_file)
        if response.status_code == 401:
            response.close()
            self._headers = self._answer(response.headers.get("WWW-Authenticate", ""))
            response = self._admitted(request(url, _ACCEPT | self._headers, self.ca_file))
        return response

    def _answer(self, challenge: str) -> dict[str, str]:
        scheme, _, rest = challenge.partition(" ")
        if scheme.lower() != "bearer":
            return login(self.access)
        fields = parse_keqv_list([part for part in parse_http_list(rest) if re.match(r"[^=]+=.", part)])
        realm = fields.get("realm", "")
        if urlsplit(realm).scheme not in ("https", urlsplit(self.api).scheme):
            raise Failure(f"{self.api} asks for a login at {shown(realm)}, which is not HTTPS.")
        query = {"service": fields.get("service", ""), "scope": fields.get("scope", f"repository:{self.name}:pull")}
        response = request(f"{realm}{'&' if '?' in realm else '?'}{urlencode(query)}", login(self.access), self.ca_file)
        granted = self._decode(read_small(checked(self._admitted(response))), _Token)
        return {"Authorization": f"Bearer {granted.token or granted.access_token}"}

    def _admitted(self, response: requests.Response) -> requests.Response:
        if response.status_code not in (401, 403):
            return response
        response.close()
        host = urlsplit(self.api).netloc
        if self.access and self.access.username:
            raise Failure(
                f"{host} refused {self.access.username} access to {self.name}. "
                f"Check the image's name and the password in ${self.access.password_env}."
            )
        raise Failure(
            f"{host} wants a login for {self.name}, or has no such image. "
            "Check the name, or give `username` and `password_env` under `registries`."
        )


def login(access: RegistryAccess | None) -> dict[str, str]:
    """The header of a basic login, if there is one."""
    if not (access and access.username):
        return {}
    password = os.environ.get(access.password_env or "")
    if password is None:
        raise Failure(f"The password for {access.host} is missing. Set ${access.password_env}.")
    return {"Authorization": "Basic " + base64.b64encode(f"{access.username}:{password}".encode()).decode()}


def pull(reference: str, arch: str, sources: Sources, archive: Path) -> None:
    """Write the image as an OCI archive under its own name. Mirrors stand in for the registry, as on the nodes."""
    parsed = Reference.parse(reference)
    pulled = from_first(parsed, sources, lambda repository: repository.image(parsed.version, arch))
    image.write_archive(archive, parsed.full_name, pulled.top, pulled.blobs)


def from_first(reference: Reference, sources: Sources, fetch: Callable[[Repository], T]) -> T:
    """From the first mirror that has it, or from the registry if it has no mirrors."""
    access, ca_file = sources.registry(reference.host), ca_bundle(sources.trusted_cas)
    host = "registry-1.docker.io" if reference.host == "docker.io" else reference.host
    failures = []
    # The login is the mirrors', so the registry itself must never be asked after them.
    for url in (access and access.mirrors) or [f"https://{host}"]:
        parts = urlsplit(url if "://" in url else f"https://{url}")
        path = parts.path.rstrip("/")
        api = f"{parts.scheme}://{parts.netloc}{path if has_api_path(parts.geturl()) else path + '/v2'}"
        try:
            return fetch(Repository(api, reference.repository, sources.registry(parts.netloc) or access, ca_file))
        except Failure as failure:
            failures.append(str(failure))
    raise Failure("\n".join(failures))


def _choose(manifests: list[_Descriptor], arch: str) -> _Descriptor:
    for manifest in manifests:
        if (manifest.platform.os, manifest.platform.architecture) == ("linux", arch):
            return manifest
    offered = sorted({f"{manifest.platform.os}/{manifest.platform.architecture}" for manifest in manifests})
    raise Failure(f"The image is not built for linux/{arch}, only for {', '.join(offered) or 'nothing'}.")
