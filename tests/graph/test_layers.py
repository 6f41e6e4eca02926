"""Where a value is written changes no resource."""

import json
from pathlib import Path

import yaml

from kubewright.state.arguments import HEADING, on_one_line
from kubewright.state.records import ARGUMENTS
from tests.graph.mocks import in_clear, up
from tests.support import keys
from tests.support.addons import thing, write_chart
from tests.support.stack import pinned

KEY = keys.new_key()
OBJECTS = [thing("ConfigMap", "a", data={"a": "public-word"}), thing("ConfigMap", "b", data={"key": KEY})]
OBJECTS.append(thing("Secret", "c", stringData={"word": "swordfish"}))


def write(name, *documents):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(yaml.safe_dump_all(documents, sort_keys=False))
    return name


def test_splitting_a_file_changes_nothing_and_keeps_its_secrets():
    write_chart(Path("shared/shop"), "")
    write("shared/motd", "Hello")
    control = {"role": "control-plane", "count": 1}
    values = {"replicas": 2, "tls": {"on": True, "key": KEY}, "image": "shop"}
    work = {"role": "worker", "count": 1, "files": [{"path": "/etc/motd", "source": "shared/motd"}]}
    addons = {"charts": {"shop": {"path": "shared/shop", "values": values}}, "manifests": [write("all.yaml", *OBJECTS)]}
    whole = write("whole.yaml", pinned({"local": {}, "pools": {"control": control, "work": work}, "addons": addons}))
    first = up(whole, after=up(whole))

    for at, body in enumerate(OBJECTS):
        write(f"shared/objects/{at}/object.yaml", body)
    write("shared/objects/README.md", "No manifest")
    write("shared/values.yaml", {"image": "shop", "tls": {"key": KEY}, "replicas": 1})
    work = work | {"count": 5, "files": [{"path": "/etc/motd", "source": "motd"}]}
    addons = {"charts": {"shop": {"path": "shop", "values_files": ["values.yaml"]}}, "manifests": ["objects"]}
    write("shared/base.yaml", pinned({"pools": {"work": work, "spare": work, "control": control}, "addons": addons}))
    child = {"extends": "shared/base.yaml", "local": {}, "pools": {"work": {"count": 1}, "spare": None}}
    child["addons"] = {"charts": {"shop": {"values": {"tls": {"on": True}, "replicas": 2}}}}
    split = up(write("child.yaml", child), after=first)

    assert split.inputs == first.inputs and split.reached is None
    shown = json.dumps(in_clear(split.inputs))
    assert "public-word" not in shown and "swordfish" not in shown and keys.body(KEY) not in shown
    recorded = split["addon/manifests/text"]["stdin"]
    assert "public-word" in recorded and "swordfish" not in recorded and keys.body(KEY) not in recorded

    write("shared/objects/3.yaml", thing("ConfigMap", "d"))
    grown = up("child.yaml", after=split)
    assert grown["addon/manifests"] != split["addon/manifests"] and grown.reached is not None


def test_arguments_that_are_stored_on_one_line_stay_so_until_they_change():
    def cluster(label):
        pools = {"control": {"role": "control-plane", "count": 1}}
        return {"local": {}, "pools": pools | {"work": {"role": "worker", "count": 1, "labels": {"a": label}}}}

    def by_line(run):
        texts = {name: each.get("environment", {}).get(ARGUMENTS) for name, each in in_clear(run.inputs).items()}
        return {name for name, text in texts.items() if text and text.startswith(HEADING)}

    earlier = up(cluster("old"))
    assert {"settings", "c-work-1/join", "c-control-1/join", "addon/metrics-server"} < by_line(earlier)
    for name in by_line(earlier):
        variables = earlier.state[f"urn::cluster/{name}"]["outputs"]["environment"]
        variables[ARGUMENTS] = on_one_line(variables[ARGUMENTS])
    assert by_line(up(cluster("old"), after=earlier)) == set()
    changed = by_line(up(cluster("new"), after=earlier))
    assert {name for name in changed if not name.startswith("update/")} == {"settings", "c-work-1/join"}
