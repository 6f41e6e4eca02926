"""What the reconciler keeps in the cluster: its status, and an Event for each action."""

import datetime

import msgspec

from kubewright.base import layout
from kubewright.remote.api import Api, path_of
from kubewright.state.reconciler import Order, Status

LONGEST_MESSAGE = 1000


def _config_map(pool: str) -> dict[str, object]:
    namespace = layout.pool_namespace(pool) if pool else layout.NAMESPACE
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": layout.RECONCILER, "namespace": namespace}}


def read_status(api: Api, pool: str) -> Status:
    """`pool` is that of a pool's stack. A status that someone has spoilt counts as none."""
    text = (api.get(path_of(_config_map(pool))) or {}).get("data", {}).get("status", "{}")
    try:
        return msgspec.json.decode(text, type=Status)
    except msgspec.DecodeError:
        return Status()


def write_status(api: Api, pool: str, status: Status) -> None:
    api.apply({**_config_map(pool), "data": {"status": msgspec.json.encode(status).decode()}})


def record_event(api: Api, node: str, reason: str, message: str, warning: bool) -> None:
    """About that Node, or else about the cluster. Such Events are in the default namespace."""
    about = {"kind": "Node", "name": node, "uid": node} if node else {"kind": "Namespace", "name": layout.NAMESPACE}
    now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    event = {
        "metadata": {"generateName": f"{about['name']}."},
        "involvedObject": {"apiVersion": "v1", **about},
        "reason": reason,
        "message": message[:LONGEST_MESSAGE],
        "type": "Warning" if warning else "Normal",
        "source": {"component": "kubewright"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    api.call("POST", "/api/v1/namespaces/default/events", event)


def reason_of(order: Order, stage: str) -> str:
    return order.action.title().replace("-", "") + stage
