"""The graph of an adoption, and what is refused until it is finished."""

import json

import pulumi
import pytest

from kubewright import spec
from tests.graph.mocks import in_clear, up
from tests.graph.samples import cluster_file, host_key

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
CONTROLLERS, WORKERS = ["n11", "n12", "n13"], ["n21", "n22"]
ADOPT = {"ca_hash": f"sha256:{'0' * 64}"}


def adopted(**sections):
    file = cluster_file(
        "ssh", network={"plugin": "none"}, addons={"metrics_server": False}, api={"address": "192.0.2.11"}
    )
    del file["ssh"]["vip"]
    for host in (host for pool in file["pools"].values() for host in pool["hosts"].values()):
        host["node_name"] = f"n{host['address'].rpartition('.')[2]}"
    return file | sections


@pytest.fixture(scope="module")
def first(operators_machine):
    file = adopted(adopt=ADOPT)
    file["pools"]["work"]["hosts"]["new"] = {"address": "192.0.2.30", "host_key": host_key(30)}
    return up(file)


def test_no_host_changes_before_the_import_and_no_program_before_all_are_staged(first):
    for node in (*CONTROLLERS, *WORKERS, "c-work-new"):
        assert "adoption/import" in first.before(f"{node}/machine")
        assert {"adoption/objects", f"{node}/files"} <= first.before("n11/etcd")


def test_adopted_nodes_take_turns_after_the_new_ones(first):
    turns = [f"{node}/{step}" for step in ("etcd", "control-plane") for node in CONTROLLERS]
    turns += [f"{node}/join" for node in ("c-work-new", *CONTROLLERS, *WORKERS)]
    assert [step for index, step in enumerate(turns) if not first.before(step) >= set(turns[:index])] == []


def test_no_disk_may_bootstrap_and_no_ca_or_key_is_made_in_place_of_the_imported(first):
    assert first.arguments("etcd-bootstrap")["initial_members"] == {}
    assert not first.inputs.keys() & {"kubernetes-ca-1", "etcd-ca-1", "service-account-1", "encryption-1"}
    assert first["admin"]["caCertPem"] == "<imported kubernetes>"
    assert list(first.requests["adoption/import"].additionalSecretOutputs) == ["stdout"]
    shown = json.dumps(in_clear(first.inputs))
    assert "<imported kubernetes>" in shown and "<imported key" not in shown


def test_the_end_comes_after_the_smoke_test_and_then_the_cluster_is_like_any_other(first):
    finished = up(adopted(), after=first)
    assert "smoke-test" in finished.before("adoption/end") and "adoption/objects" not in finished.inputs
    assert ["kubelet-certificate-authority" in run["n11/files"]["stdin"] for run in (first, finished)] == [False, True]
    assert [run.arguments("update/end").get("adopting") for run in (first, finished)] == [True, None]
    rotating = up(adopted(rotation={"kubernetes_ca": {"generation": 2, "step": "trust"}}), after=finished)
    assert "kubernetes-ca-2" in rotating.inputs and rotating["admin"]["caCertPem"] == "<imported kubernetes>"
    with pytest.raises(pulumi.RunError, match="this stack has a cluster already"):
        up(adopted(adopt=ADOPT), after=finished)


@pytest.mark.parametrize("adopt", [{"adopt": ADOPT}, {}])
@pytest.mark.parametrize(
    "change", [{"kubernetes": {"version": "1.35.4"}}, {"rotation": {"etcd_ca": {"generation": 2, "step": "trust"}}}]
)
def test_what_would_close_the_way_back_waits_for_a_run_of_its_own(first, adopt, change):
    with pytest.raises(pulumi.RunError, match="until the adoption is finished"):
        up(adopted(**adopt, **change), after=first)


@pytest.fixture(scope="module")
def halfway(operators_machine):
    run = up(adopted(adopt=ADOPT))
    del run.state["urn::cluster/smoke-test"]
    return run


def test_an_adoption_is_not_finished_before_it_has_passed(halfway):
    with pytest.raises(pulumi.RunError, match="not every node has been taken over"):
        up(adopted(), after=halfway)


EDITS = {
    "removed": lambda pool: pool["hosts"].pop("1"),
    "renamed": lambda pool: pool["hosts"]["1"].update(node_name="other"),
    "moved": lambda pool: pool["hosts"]["1"].update(address="192.0.2.31", host_key=host_key(31)),
    "replaced": lambda pool: pool.update(replace={"1": 1}),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_host_goes_only_once_it_has_been_taken_over(first, halfway, edit):
    file = adopted(adopt=ADOPT)
    EDITS[edit](file["pools"]["work"])
    with pytest.raises(pulumi.RunError, match=f"pools: n21 cannot be .*{edit}"):
        up(file, after=halfway)
    assert up(file, after=first).arguments("adoption/objects")["nodes"].keys() == {*CONTROLLERS, "n22"}


def test_the_last_controller_that_the_cluster_came_with_goes_only_with_the_way_back(first):
    def replaced(*keys, **sections):
        file = adopted(**sections)
        file["pools"]["control"]["replace"] = dict.fromkeys(keys, 1)
        return up(file, after=first)

    assert [it["name"] for it in replaced("1", "2", adopt=ADOPT).arguments("adoption/objects")["controllers"]] == [
        "n13"
    ]
    with pytest.raises(pulumi.RunError, match="a hand-back needs one of the controllers"):
        replaced("1", "2", "3", adopt=ADOPT)
    assert "adoption/end" in replaced("1", "2", "3").inputs


@pytest.mark.parametrize(("pool", "name"), [("work", "n21"), ("control", "n11")])
def test_a_node_that_dies_while_the_cluster_is_watched_is_replaced_or_holds_up_the_end(first, pool, name):
    dead = {"unreachable": {name: "its report"}, "broken": {name}}
    watched = up(adopted(adopt=ADOPT, authorized_keys=[host_key(9)]), after=first, nodes=dead)
    with pytest.raises(pulumi.RunError, match=f"finishing needs every node, .* bring {name} back"):
        up(adopted(), after=watched, nodes=dead)
    assert "adoption/end" in up(adopted(), after=watched).inputs
    for adopt in ({"adopt": ADOPT}, {}):
        file = adopted(**adopt)
        file["pools"][pool] |= {"replace": {"1": 1}, "reboot": 1}
        assert up(file, after=watched, nodes=dead)[f"{name}/machine"] != first[f"{name}/machine"]


def test_a_stack_with_a_cluster_of_its_own_adopts_none(operators_machine):
    with pytest.raises(pulumi.RunError, match="this stack has a cluster already"):
        up(adopted(adopt=ADOPT), after=up(adopted()))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("n11", "is also pools.control"),
        ("pool", "uses for itself"),
        ("a_b", "a Node's name"),
        ("c-work-2", "another node"),
    ],
)
def test_a_node_name_is_one_that_only_that_node_can_have(operators_machine, name, words):
    file = adopted()
    file["pools"]["work"]["hosts"]["1"]["node_name"] = name
    del file["pools"]["work"]["hosts"]["2"]["node_name"]
    with pytest.raises(spec.SpecError, match=f"pools.work.hosts.1.node_name: .*{words}"):
        spec.from_mapping(file, "c")
