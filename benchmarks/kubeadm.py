"""kubeadm from bare machines: their first boot, the binaries and images, and then all joins at once."""

import base64
import tempfile
from pathlib import Path

import yaml

from benchmarks import baseline
from benchmarks.figures import Figures
from kubewright.base import layout
from tests.support.kubeadm import Kubeadm
from tests.support.yard import Yard

CONTROLLERS, WORKERS = ([f"{role}-{key}" for key in "123"] for role in ("control", "worker"))


def measure(figures: Figures) -> None:
    with tempfile.TemporaryDirectory() as folder, Yard(Path(folder), "kubeadm", "10.214.40.0/24") as yard:
        cluster = Kubeadm(yard, CONTROLLERS, WORKERS, encryptionAlgorithm="ECDSA-P256")
        with figures.timing("kubeadm"):
            config = yaml.safe_load(cluster.build().admin_conf())
            ca, user = config["clusters"][0]["cluster"]["certificate-authority-data"], config["users"][0]["user"]
            pems = (base64.b64decode(each).decode() for each in (ca, *user.values()))
            with baseline.api_at(yard.addresses[cluster.first], *pems) as api:
                api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": layout.NAMESPACE}})
                baseline.test(api, cluster.nodes)
