"""A pool's file is in the group of each unit that reads it, and `plan` predicts those restarts."""

import json

import pytest

from kubewright.lifecycle import restarts
from kubewright.render import payloads, readers, units
from kubewright.render.control_plane import API_SERVER, MANAGER, SCHEDULER
from kubewright.render.files import Payload
from kubewright.render.node import KUBE_PROXY, KUBELET
from kubewright.state.prior import NodeState, PriorState
from kubewright.state.records import Activation
from tests.unit.lifecycle import states
from tests.unit.render.samples import CONTROLLER, KEYS, public, spec_of, view_of
from tests.unit.render.test_owners import ROLES, staged

ADMISSION = "/etc/admission/config.yaml"
FLAG = {"api_server_flags": {"admission-control-config-file": ADMISSION}}
GROUPS = ["etcd", "control-plane", "node"]
SECRET = pytest.mark.parametrize("secret", [False, True], ids=["public", "secret"])


def with_files(files, secret=False, script=None, **kubernetes):
    listed = [{"path": path, "content": text, "secret": secret, "mode": "0600"} for path, text in files.items()]
    pool = {"role": "control-plane", "count": 3, "files": listed, **({"before_join": script} if script else {})}
    return spec_of(pools={"control": pool}, kubernetes=kubernetes)


def placed(spec, path):
    return {group: file.get("units", []) for group, file in staged(spec, CONTROLLER)[path]}


@SECRET
@pytest.mark.parametrize(
    ("section", "flag", "value", "unit"),
    [
        ("api_server_flags", "admission-control-config-file", "/etc/own/a b.yaml", API_SERVER),
        ("api_server_flags", "tls-sni-cert-key", "/etc/x.crt,/etc/own/a b.yaml:example.org", API_SERVER),
        ("controller_manager_flags", "flex-volume-plugin-dir", "/etc/own/", MANAGER),
        ("scheduler_flags", "config", "/etc//own/a b.yaml", SCHEDULER),
    ],
)
def test_a_file_that_a_flag_names_restarts_that_program(secret, section, flag, value, unit):
    spec = with_files({"/etc/own/a b.yaml": "", "/etc/owner": "", "/etc/x.crt": ""}, secret, **{section: {flag: value}})
    assert placed(spec, "/etc/own/a b.yaml") == {"control-plane": [unit]}
    assert placed(spec, "/etc/owner") == {"etcd": []}


@SECRET
def test_so_does_a_file_that_such_a_file_names(secret):
    named = {
        ADMISSION: "plugins:\n- path: rate.yaml  # not /etc/other\n- path: ../hook.yaml\n",
        "/etc/admission/rate.yaml": "config.yaml",
        "/etc/hook.yaml": '{"kubeConfigFile":"/srv/hook.conf"}',
        "/srv/hook.conf": "",
    }
    others = {"/etc/other": ADMISSION, "/etc/rate.yaml": "", "/srv/hook.conf.old": ""}
    spec = with_files(named | others, secret, **FLAG)
    assert [placed(spec, path) for path in named] == [{"control-plane": [API_SERVER]}] * len(named)
    assert [placed(spec, path) for path in others] == [{"etcd": []}] * len(others)


def test_a_public_file_may_name_a_secret_one():
    files = [{"path": ADMISSION, "content": "path: /etc/key"}, {"path": "/etc/key", "content": "", "secret": True}]
    spec = spec_of(pools={"control": {"role": "control-plane", "count": 1, "files": files}}, kubernetes=FLAG)
    assert placed(spec, "/etc/key") == {"control-plane": [API_SERVER]}


def test_what_the_kubelet_watches_by_itself_restarts_nothing():
    spec = with_files({"/etc/pods/a.yaml": ""}, kubelet={"staticPodPath": "/etc/pods"})
    assert placed(spec, "/etc/pods/a.yaml") == {"etcd": []}


@SECRET
def test_a_drop_in_restarts_its_units_and_has_one_writer(secret):
    own, shared = f"{units.FOLDER}/kubelet.service.d/a.conf", f"{units.FOLDER}/kube-.service.d/a.conf"
    unread = [f"{units.FOLDER}/kubelet.service.d/a.txt", f"{units.FOLDER}/sshd.service.d/a.conf"]
    files = {own: "EnvironmentFile=-/etc/default/k", "/etc/default/k": "", shared: "", **dict.fromkeys(unread, "")}
    spec = with_files(files, secret)
    assert placed(spec, own) == placed(spec, "/etc/default/k") == {"node": [KUBELET]}
    assert placed(spec, shared) == {"control-plane": [API_SERVER, MANAGER, SCHEDULER], "node": [KUBE_PROXY]}
    assert [file.get("owner") for _, file in staged(spec, CONTROLLER)[shared]] == [None, "control-plane"]
    assert [placed(spec, path) for path in unread] == [{"etcd": []}] * 2


@ROLES
def test_every_unit_is_known_with_its_group(spec, name):
    known = readers.units_of(payloads.groups_of(view_of(spec, name).node))
    rendered = {
        unit: group
        for path, entries in staged(spec, name).items()
        for group, file in entries
        for unit in file.get("units", ())
        if path == f"{units.FOLDER}/{unit}"
    }
    assert rendered and rendered.items() <= known.items()


@SECRET
def test_before_join_is_given_the_files_of_later_groups(secret):
    spec = with_files({ADMISSION: "", "/etc/other": ""}, secret, "true", **FLAG)
    assert json.loads(public(spec, CONTROLLER).text)["host"]["early"] == {"control-plane": [ADMISSION]}


def payloads_of(spec):
    keys = payloads.keys(spec, view_of(spec, CONTROLLER).node, KEYS, [["key1", "a"]], {})
    return {"files": public(spec, CONTROLLER), "keys": keys}


def predicted(old, new):
    state = NodeState(staged={kind: payload.text for kind, payload in old.items()})
    state.activations |= {group: Activation(group, states.digests(old, group, 0)) for group in GROUPS}
    found = restarts.of_node(PriorState(), state, GROUPS, new)
    assert not found.possible and not found.started
    return found.certain


@SECRET
def test_the_restart_is_predicted_but_none_for_a_file_that_only_moves(secret):
    one, two = (payloads_of(with_files({ADMISSION: text}, secret, **FLAG)) for text in "12")
    assert predicted(one, two) == {API_SERVER}
    assert predicted(one, payloads_of(with_files({ADMISSION: "1"}, not secret, **FLAG))) == set()
    # As the earlier release staged it.
    kind = "keys" if secret else "files"
    earlier = Payload.parse(one[kind].text)
    file = earlier.content["groups"]["control-plane"]["files"].pop(ADMISSION)
    earlier.content["groups"]["etcd"]["files"][ADMISSION] = {"mode": file["mode"], "lines": file["lines"]}
    assert predicted(one | {kind: earlier}, one) == set()
    assert predicted(one | {kind: earlier}, two) == {API_SERVER}
