"""A cluster's resources from a newer state, in an older one that has the user's own too."""

import copy
import json

import pytest

from kubewright.base.errors import Failure
from kubewright.remote import last_update
from kubewright.state import merge
from kubewright.state.export import CLUSTER, SECRET, Export

ID = "00112233445566aa"
CIPHERTEXT = {SECRET[0]: SECRET[1], "ciphertext": "v1:abc"}


def state(nodes, stack="prod", salt="one", provider_id="p1", own=None):
    start = f"urn:pulumi:{stack}::p::"
    root, provider = f"{start}pulumi:pulumi:Stack::p-{stack}", f"{start}pulumi:providers:command::default"
    cluster = f"{start}{CLUSTER}::cluster"

    def custom(name, kind="command:local:Command", **more):
        known = {"custom": True, "id": name, "parent": cluster, "provider": f"{provider}::{provider_id}"}
        return {"urn": f"{start}{CLUSTER}${kind}::cluster/{name}", "type": kind, **known, **more}

    identity = custom("identity", "tls:index/privateKey:PrivateKey", outputs={"publicKeyFingerprintMd5": ID})
    joins = [custom(f"{node}/join", dependencies=[identity["urn"]]) for node in nodes]
    users = custom("app", dependencies=[each["urn"] for each in joins], outputs=own or {})
    users |= {"urn": f"{start}command:local:Command::app", "parent": root}
    resources = [
        {"urn": root, "type": "pulumi:pulumi:Stack", "custom": False, "outputs": {"kubeconfig": CIPHERTEXT}},
        {"urn": provider, "type": "pulumi:providers:command", "custom": True, "id": provider_id},
        {"urn": cluster, "type": CLUSTER, "custom": False, "parent": root},
        identity,
        *joins,
        users,
    ]
    secrets = {"type": "passphrase", "state": {"salt": salt}}
    return Export({"version": 3, "deployment": {"secrets_providers": secrets, "resources": resources}})


def names(exported):
    return [urn.rpartition("::")[2] for urn in exported.resources]


def test_the_copy_has_nothing_of_the_users_own():
    assert names(state("a").part_of(ID)) == ["default", "cluster", "cluster/identity", "cluster/a/join"]


def test_the_cluster_is_the_copys_and_all_else_stays_and_comes_after_what_it_needs():
    present = state("ab", stack="renamed", own={"kept": 1})
    before = copy.deepcopy(present.exported)
    merged = merge.with_cluster_of(present, state("bc", provider_id="p2").part_of(ID), ID)
    assert present.exported == before and "urn:pulumi:prod::" not in json.dumps(merged.exported)
    assert {name for name in names(merged) if name.endswith("/join")} == {"cluster/b/join", "cluster/c/join"}
    seen = set()
    for urn, each in merged.resources.items():
        assert {*each["dependencies"], *filter(None, [each.get("parent")])} <= seen
        assert each.get("provider", "::p1").endswith("::p1")
        seen.add(urn)
    [app] = [each for each in merged.resources.values() if each["urn"].endswith("::app")]
    assert app["outputs"] == {"kept": 1} and len(app["dependencies"]) == 1


def test_secrets_of_two_providers_are_never_mixed():
    newer = state("ab", salt="two").part_of(ID)
    merged = merge.with_cluster_of(state("a"), newer, ID)
    assert merged.secrets_provider == newer.secrets_provider and "ciphertext" not in json.dumps(merged.exported)
    with pytest.raises(Failure, match="another secrets provider"):
        merge.with_cluster_of(state("a", own={"password": CIPHERTEXT}), newer, ID)


def test_a_sealed_copy_opens_only_whole_and_with_the_clusters_key():
    key, text = last_update.sealing_key("identity"), b"the root's key" * 9
    sealed = last_update.seal(key, text)
    assert last_update.unseal(key, sealed) == text
    for wrong in ((last_update.sealing_key("another"), sealed), (key, sealed[:-1]), (key, b"")):
        assert last_update.unseal(*wrong) is None
