"""How to reach a machine."""

from typing import TypedDict

#: Private keys' texts: `key`, and `bastion_key` if that differs. With none, the SSH agent is asked.
Login = dict[str, str | None]


class Target(TypedDict):
    name: str
    host: str
    port: int
    user: str
    host_key: str
    bastion: "Target | None"


class Endpoint(TypedDict):
    """Of a controller or an etcd member."""

    target: Target
    address: str
    controller: bool
    etcd: bool
