"""A base, a folder of manifests and a values file on the running cluster, which is left as it was found."""

import copy

import yaml

from tests.support.addons import planned, thing, write_chart
from tests.support.stack import changed

TEMPLATE = """
apiVersion: v1
kind: ConfigMap
metadata: {name: layered}
data:
  colour: {{ .Values.look.colour | quote }}
  size: {{ .Values.look.size | quote }}
"""


def test_a_base_a_folder_and_a_values_file_take_effect(stack):
    def write(name, content):
        (shared / name).parent.mkdir(parents=True, exist_ok=True)
        (shared / name).write_text(yaml.safe_dump(content))

    def labelled(tier):
        return thing("ConfigMap", "from-folder") | {"metadata": {"name": "from-folder", "labels": {"tier": tier}}}

    def has(name):
        return bool(stack.kubectl("get", f"configmap/{name}", "--ignore-not-found", "-o=name").strip())

    before, shared = copy.deepcopy(stack.cluster), stack.folder / "config/shared"
    try:
        write("base.yaml", before)
        stack.cluster = {"extends": "shared/base.yaml"}
        assert planned(stack)[0] == 0

        write_chart(shared / "layered", TEMPLATE)
        write("values.yaml", {"look": {"colour": "green", "size": "small"}})
        write("objects/a.yaml", labelled("old"))
        write("objects/more/b.yml", thing("ConfigMap", "from-subfolder"))
        chart = {"path": "layered", "namespace": "default", "values_files": ["values.yaml"]}
        addons = {**before.get("addons", {}), "charts": {"layered": chart}, "manifests": ["objects"]}
        write("base.yaml", before | {"addons": addons})
        stack.cluster["addons"] = {"charts": {"layered": {"values": {"look": {"size": "large"}}}}}
        stack.up()
        assert stack.get("configmap/layered")["data"] == {"colour": "green", "size": "large"}
        assert has("from-folder") and has("from-subfolder")

        write("values.yaml", {"look": {"colour": "red", "size": "small"}})
        write("objects/a.yaml", labelled("new"))
        (shared / "objects/more/b.yml").unlink()
        assert "put its files back or remove the folder" in planned(stack)[1]["errors"][0]
        (shared / "objects/more").rmdir()
        code, plan = planned(stack)
        shown = {each["name"]: each for each in plan["clusters"][0]["addons"]}
        [why], [edited] = shown["layered"]["why"], shown["manifests"]["objects"]
        assert (code, why["new"], why["origin"]) == (3, "red", "config/shared/values.yaml:2")
        assert [line for line in edited["diff"] if line[0] in "-+"] == ["-    tier: old", "+    tier: new"]
        assert shown["manifests"]["deletes"] == ["ConfigMap from-subfolder"]

        assert not [name for name in changed(stack.up()) if name.endswith("/join")]
        assert stack.get("configmap/layered")["data"] == {"colour": "red", "size": "large"}
        assert stack.get("configmap/from-folder")["metadata"]["labels"]["tier"] == "new"
        assert not has("from-subfolder")
    finally:
        stack.cluster = before
        stack.up()
    assert not has("layered") and not has("from-folder")
