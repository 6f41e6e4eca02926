"""Verified downloads, cached by their digest."""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from urllib3.exceptions import ConnectTimeoutError, HTTPError, InvalidHeader, ProtocolError

from kubewright.base.errors import Failure
from kubewright.base.files import file_digest, replacing
from kubewright.base.locks import locked
from kubewright.base.paths import cache_dir

TIMEOUT = (5, 60)  # Seconds to connect, and of silence afterwards.
RETRIES = 3
_MAX_SMALL = 4 << 20


class Unreachable(Failure):
    """The host gave no answer, so another source is worth a try."""


class _Retry(urllib3.Retry):
    """Spends little time on a host that does not answer, as the offline source waits for that verdict."""

    def _is_connection_error(self, err: Exception) -> bool:
        return type(err) is ConnectTimeoutError  # Not a refusal, or a name that does not resolve.

    def _is_read_error(self, err: Exception) -> bool:
        return isinstance(err, ProtocolError)  # Not a timeout.

    def sleep(self, response: urllib3.BaseHTTPResponse | None = None) -> None:
        if response is not None:
            try:
                super().sleep(response)
            except InvalidHeader:  # A Retry-After that is no time.
                super().sleep()


RETRY = _Retry(
    total=RETRIES,
    connect=2,
    other=0,
    status_forcelist=(429, *range(500, 600)),
    raise_on_status=False,
    backoff_factor=1,
    retry_after_max=30,
)


def shown(url: str) -> str:
    """The address without its password and query, which may hold a token."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def request(url: str, headers: dict[str, str] | None = None, ca_file: Path | None = None) -> requests.Response:
    """Start a GET, whatever its status. The proxy variables and `~/.netrc` apply."""
    headers = {"Accept-Encoding": "identity", **(headers or {})}
    # Without an `auth`, requests would put a login from ~/.netrc in place of the given one.
    auth = (lambda prepared: prepared) if "Authorization" in headers else None
    verify = str(ca_file) if ca_file else True
    try:
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, HTTPAdapter(max_retries=RETRY))
            return session.get(url, headers=headers, auth=auth, stream=True, timeout=TIMEOUT, verify=verify)
    except requests.exceptions.SSLError as error:
        raise Failure(
            f"{shown(url)}: TLS failed ({_root_cause(error)}). "
            "If the server has a private CA, list it in `trusted_cas` or name it in REQUESTS_CA_BUNDLE."
        ) from None
    except (requests.ConnectionError, requests.Timeout) as error:
        raise Unreachable(f"{shown(url)} cannot be reached ({_root_cause(error)}).") from None
    except requests.RequestException as error:
        raise Failure(f"{shown(url)} cannot be fetched ({type(error).__name__}). Check the address.") from None


def checked(response: requests.Response) -> requests.Response:
    if response.status_code != 200:
        response.close()
        asked = (response.history or [response])[0].url
        raise Failure(f"{shown(asked)}: the server answered {response.status_code} {response.reason}.")
    return response


def read_small(response: requests.Response, limit: int = _MAX_SMALL) -> bytes:
    """A body that fits in memory, such as a manifest, a token or a checksum file."""
    body = bytearray()
    with response:
        try:
            for chunk in response.iter_content(1 << 16):
                body += chunk
                if len(body) > limit:
                    raise Failure(f"{shown(response.url)} is too large for what it should be.")
        except requests.RequestException as error:
            raise Failure(f"{shown(response.url)}: the answer broke off ({_root_cause(error)}). Try again.") from None
    return bytes(body)


def ca_bundle(extra: Sequence[Path]) -> Path | None:
    """A file with the usual CAs and these."""
    if not extra:
        return None
    usual = Path(os.environ.get("REQUESTS_CA_BUNDLE") or requests.utils.DEFAULT_CA_BUNDLE_PATH)
    try:
        content = b"\n".join(file.read_bytes() for file in (usual, *extra))
    except OSError as error:
        raise Failure(f"Cannot read the CA file {error.filename}: {error.strerror}.") from None
    path = cache_dir() / "trust" / f"{hashlib.sha256(content).hexdigest()[:16]}.pem"
    with replacing(path) as partial:
        partial.write_bytes(content)
    return path


def download(
    url: str,
    hex_digest: str,
    *,
    get: Callable[[str], requests.Response] = request,
    otherwise: str = "replace the file on that server",
) -> Path:
    """The file at `url`, whose SHA-256 or SHA-512 must be `hex_digest`. It is shared: copy it to change it."""
    if not re.fullmatch(r"[0-9a-f]{64}|[0-9a-f]{128}", hex_digest):
        raise Failure(f"{hex_digest[:140]!r} is neither a SHA-256 nor a SHA-512 digest.")
    path = cache_dir() / "downloads" / hex_digest
    algorithm = "sha256" if len(hex_digest) == 64 else "sha512"
    with locked(path):
        if path.exists() and file_digest(path, algorithm) == hex_digest:
            return path
        with replacing(path) as partial:
            _save(url, partial, get)
            if (seen := file_digest(partial, algorithm)) != hex_digest:
                raise Failure(
                    f"{shown(url)} is damaged: its {algorithm} is {seen}, not {hex_digest}. "
                    f"Nothing was kept. Try again, and if it stays so, {otherwise}."
                )
    return path


def _save(url: str, path: Path, get: Callable[[str], requests.Response], retries: int = RETRIES) -> None:
    name = urlsplit(url).path.rpartition("/")[2][:50]
    try:
        with checked(get(url)) as response, path.open("wb") as file:
            total = response.headers.get("Content-Length", "")
            of_total = f" of {int(total) >> 20}" if total.isdecimal() else ""
            # Some servers label a .tar.gz as gzip-encoded; the digest is of the bytes as sent.
            for chunk in response.raw.stream(1 << 20, decode_content=False):
                file.write(chunk)
                _progress(f"  {name}: {file.tell() >> 20}{of_total} MiB")
    except HTTPError as error:
        if not retries:
            raise Failure(f"{shown(url)}: the download broke off ({_root_cause(error)}). Try again.") from None
        _save(url, path, get, retries - 1)  # `Retry` ends with the headers.
    finally:
        _progress("")


def _progress(line: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)


def _root_cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error) or type(error).__name__
