"""How to reach a machine."""

from typing import NotRequired, TypedDict

#: For machines that kubewright makes, private keys' texts: `key`, and `bastion_key` if that differs.
#: For existing hosts, the paths `config` and `key_file`, each None for OpenSSH's default.
Login = dict[str, str | None]


class Target(TypedDict):
    name: str
    host: str
    port: int
    user: str
    host_key: str
    bastion: "Target | None"
    #: Of `user` and `port`, those that each operator's OpenSSH decides. Their values here are of first contact.
    unset: NotRequired[list[str]]
    #: What OpenSSH made of an alias then, and the jump hosts that it had for it.
    hostname: NotRequired[str]
    jump: NotRequired[str]


class Endpoint(TypedDict):
    """Of a controller or an etcd member."""

    target: Target
    address: str
    controller: bool
    etcd: bool
