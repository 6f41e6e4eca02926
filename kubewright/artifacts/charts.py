"""Helm charts from a chart repository, an OCI registry or a Go module."""

import functools
import gzip
from urllib.parse import urljoin, urlsplit

import msgspec
import requests
import yaml

from kubewright.artifacts import chart_folder, golang, registry
from kubewright.artifacts.download import ca_bundle, checked, download, read_small, request, shown
from kubewright.artifacts.sources import Sources
from kubewright.base.errors import Failure
from kubewright.base.files import file_digest
from kubewright.catalog import selection
from kubewright.catalog.reference import Reference
from kubewright.catalog.versions import ChartArchive
from kubewright.spec.free_form import TEXT_LOADER
from kubewright.spec.limits import MAX_CHART_BYTES

_MAX_INDEX = 128 << 20


class _Listed(msgspec.Struct):
    version: str
    urls: list[str] = []
    digest: str = ""


def from_module(archive: ChartArchive) -> bytes:
    pin = selection.pin_of(archive)
    if not (pin and pin.module and pin.module_sum):
        raise Failure(
            f"The chart {archive.chart} has no offline source, and comes from {archive.repository} alone. "
            "Reach that without KUBEWRIGHT_OFFLINE, or set `artifacts.mirror` or `artifacts.bundle`."
        )
    folder = golang.source(pin.module[0], pin.module_sum) / pin.module[1]
    additions = {path: text.encode() for path, text in pin.module_additions}
    if pin.module_definitions:
        module, checksum, inside = pin.module_definitions
        files = (golang.source(module, checksum) / inside).glob("*.yaml")
        additions |= {f"crds/{file.name}": file.read_bytes() for file in files}
    return gzip.compress(chart_folder.pack(folder, additions), mtime=0)


def from_repository(archive: ChartArchive, sources: Sources) -> bytes:
    if archive.repository.startswith("oci://"):
        return _from_registry(f"{archive.repository}/{archive.chart}:{archive.version}", archive, sources)
    get = functools.partial(_get, sources)
    listed = _look_up(archive, read_small(checked(get(f"{archive.repository}/index.yaml")), _MAX_INDEX))
    url = urljoin(f"{archive.repository}/", listed.urls[0])
    if url.startswith("oci://"):  # As in Helm, the registry's own digests count, and not the index's.
        return _from_registry(url, archive, sources)
    if digest := _pinned(archive):
        return download(url, digest, get=get).read_bytes()
    if digest := listed.digest.removeprefix("sha256:"):
        stale = "the index may be out of date: check that archive, and give its digest as the chart's `sha256`"
        return download(url, digest, get=get, otherwise=stale).read_bytes()
    if not url.startswith("https://"):
        raise Failure(f"{shown(url)} has neither TLS nor a digest in the index. Download it, and give it as `path`.")
    return read_small(checked(get(url)), MAX_CHART_BYTES)


def _get(sources: Sources, url: str) -> requests.Response:
    """A host's login goes to that host alone: an index may name any other."""
    address = sources.address(url)
    access = sources.registry(urlsplit(address).netloc) if address.startswith("https://") else None
    response = request(address, registry.login(access), ca_bundle(sources.trusted_cas))
    if response.status_code in (401, 403):
        response.close()
        raise Failure(
            f"{shown(address)}: the server answered {response.status_code}. "
            "Give its host's `username` and `password_env` under `registries`, or check them."
        )
    return response


def _look_up(archive: ChartArchive, index: bytes) -> _Listed:
    try:
        entries = yaml.load(index, TEXT_LOADER)["entries"]
        versions = [msgspec.convert(entry, _Listed) for entry in entries.get(archive.chart, [])]
    except (yaml.YAMLError, msgspec.ValidationError, TypeError, KeyError, AttributeError):
        raise Failure(
            f"{archive.repository}/index.yaml is not a chart repository's index. Check the address."
        ) from None
    for listed in versions:
        if listed.version.removeprefix("v") == archive.version.removeprefix("v") and listed.urls:
            return listed
    if not versions:
        raise Failure(f"{archive.repository} has no chart {archive.chart}. Set `chart` to its name there.")
    offered = ", ".join(listed.version for listed in versions[:6])
    raise Failure(f"{archive.repository} has no version {archive.version} of {archive.chart}. It has {offered}.")


def _pinned(archive: ChartArchive) -> str | None:
    pin = selection.pin_of(archive)
    return pin.sha256 if pin else archive.sha256


def _from_registry(url: str, archive: ChartArchive, sources: Sources) -> bytes:
    host, _, place = url.removeprefix("oci://").partition("/")
    name, _, tag = place.partition(":")
    reference = Reference(
        host.replace("registry-1.docker.io", "docker.io"), name, (tag or archive.version).replace("+", "_")
    )
    file = registry.from_first(reference, sources, lambda each: each.chart(reference.version))
    if (wanted := _pinned(archive)) and (seen := file_digest(file)) != wanted:
        raise Failure(f"{url} has the digest {seen}, not {wanted}. Check that archive, and the chart's `sha256`.")
    return file.read_bytes()
