"""The Kubernetes API over HTTPS from this machine, for whoever has a kubeconfig and no login on the controllers."""

import base64
import contextlib
import http.client
import json
import os
import shutil
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.remote.api import Api, until
from kubewright.remote.shell import DEADLINE
from kubewright.render import kubeconfig

CONNECT_SECONDS, ANSWER_SECONDS = 5, 20


@dataclass(frozen=True, repr=False)
class Kubeconfig:
    """Only these parts of one are ever used: another's could name a program to run."""

    server: str
    user: str
    ca: str
    certificate: str
    key: str

    @classmethod
    def parse(cls, text: str | bytes) -> "Kubeconfig":
        try:
            config = yaml.safe_load(text)
            [cluster], [user] = config["clusters"], config["users"]
            pair = (user["user"][f"client-{part}-data"] for part in ("certificate", "key"))
            pems = [base64.b64decode(it).decode() for it in (cluster["cluster"]["certificate-authority-data"], *pair)]
            if (server := urlsplit(cluster["cluster"]["server"])).scheme == "https" and server.port:
                return cls(server.geturl(), str(user["name"]), *pems)
        except (yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError):
            pass
        raise Failure("is not a kubeconfig as kubewright prints them")


class DirectApi(Api):
    def __init__(self, config: Kubeconfig, folder: Path) -> None:
        self.name, self._config, self._folder = urlsplit(config.server).netloc, config, folder
        (pair := folder / "pair").write_text(config.certificate + config.key)
        try:
            tls = ssl.create_default_context(cadata=config.ca)
            tls.load_cert_chain(pair, password="")
        except (ssl.SSLError, ValueError, TypeError):
            raise Failure(f"the kubeconfig of {self.name} is damaged; have it printed again") from None
        self.connection = http.client.HTTPSConnection(self.name, timeout=CONNECT_SECONDS, context=tls)

    def request(self, method: str, path: str, body: Any = None, kind: str = "application/json") -> tuple[int, str]:
        try:
            self.connection.request(method, path, None if body is None else json.dumps(body), {"Content-Type": kind})
            self.connection.sock.settimeout(ANSWER_SECONDS)
            answer = self.connection.getresponse()
            return answer.status, answer.read().decode()
        except (OSError, http.client.HTTPException) as error:
            self.connection.close()  # The next request opens another.
            return 0, str(error)

    def _run_kubectl(self, arguments: Sequence[str], stdin: bytes, waits: float) -> subprocess.CompletedProcess[bytes]:
        own, file = self._config, self._folder / "kubeconfig"
        file.write_text(kubeconfig.inline("cluster", "user", own.server, own.ca, own.certificate, own.key))
        command = [kubectl(), f"--kubeconfig={file}", f"--cache-dir={self._folder}/cache", *arguments]
        environment = os.environ | {"NO_PROXY": "*"}  # As the other requests.
        return subprocess.run(command, input=stdin, capture_output=True, env=environment, timeout=DEADLINE + waits)


def kubectl() -> str:
    if not (found := shutil.which("kubectl") or shutil.which("kubectl", path=Path(sys.executable).parent)):
        raise Failure("a pool's stack drains its nodes with this machine's kubectl; run `kubewright setup` to get one")
    return found


@contextlib.contextmanager
def connect(config: Kubeconfig, patience: float = 15) -> Iterator[Api]:
    with tempfile.TemporaryDirectory() as folder:
        api, seen = DirectApi(config, Path(folder)), [(0, "")]

        def answers() -> bool:
            seen.append(api.request("GET", "/readyz"))
            return seen[-1][0] in (200, 401)

        with contextlib.closing(api.connection):
            if not until(patience, answers):
                raise Diagnosis(
                    api.name,
                    "cluster-unreachable",
                    "the cluster's API does not serve this machine",
                    cause="it is down, its `api_cidrs` leave this machine out, or its CA is newer than the kubeconfig",
                    fix="ask the cluster's owners; if they have rotated its CAs, get a new kubeconfig",
                    evidence=seen[-1][1],
                )
            yield api
