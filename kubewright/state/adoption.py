"""The records of a cluster that was taken over from kubeadm."""

from kubewright.base.endpoints import Target
from kubewright.state.records import OfCluster, Record

#: The resources. The first holds the keys for good, and the second says that there is no way back.
IMPORT, END = "adoption/import", "adoption/end"
#: What the imported CAs and keys count as, under `rotation`.
GENERATION = 1


class AdoptedHost(Record):
    target: Target
    address: str
    machine_id: str
    controller: bool
    etcd: bool


class Import(OfCluster):
    name: str
    #: By node.
    hosts: dict[str, AdoptedHost]
    #: What the running cluster must agree with, by key of the cluster file.
    settings: dict[str, str]
    #: What runs on each host, by its address.
    layout: dict[str, str]


class KeyPair(Record):
    #: A certificate, or the public keys of service accounts.
    public: str
    key: str


class ImportedKeys(Record):
    """That step's result, which is a secret."""

    #: By `kubernetes`, `etcd`, `front-proxy` and `service-account`.
    pairs: dict[str, KeyPair]
    #: The providers that Secrets are stored with, as the JSON of a list.
    providers: str
