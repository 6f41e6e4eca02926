"""What a saved plan holds a program's own resources to."""

import pytest

from kubewright.base.errors import Failure
from kubewright.plan.preview import Change, Preview
from kubewright.plan.saved import SavedPlan


def planned(stack="prod", **buckets):
    changes = [Change(f"urn:pulumi:{stack}::shop::pulumi:pulumi:Stack::shop", "same", {}, {})]
    for name, (action, size) in buckets.items():
        changes.append(Change(f"urn:pulumi:{stack}::shop::a:b:Bucket::{name}", action, {}, {"inputs": {"size": size}}))
    return SavedPlan.of(Preview(changes, [], {}))


def test_other_actions_other_inputs_and_other_stacks_are_named(tmp_path):
    planned(a=("update", "large"), b=("same", 1)).write(tmp_path / "plan")
    saved = SavedPlan.read(tmp_path / "plan")
    assert "large" not in (tmp_path / "plan").read_text()
    assert saved.differences(planned(a=("update", "large"), b=("same", 1))) == []
    assert saved.differences(planned(a=("update", "small"), b=("delete", 1), c=("create", 1))) == [
        "a: has other inputs",
        "b: planned same, now delete",
        "c: planned nothing, now create",
    ]
    assert saved.differences(planned("dev", a=("update", "large"))) == ["the plan is of another stack"]


@pytest.mark.parametrize(
    "text", [b"", b"\xff\x00\x01", b'{"result": "change"}', b'{"format": 2, "changes": {}, "clusters": {}}']
)
def test_another_file_is_refused(tmp_path, text):
    (tmp_path / "plan").write_bytes(text)
    with pytest.raises(Failure, match="is not a plan of this release"):
        SavedPlan.read(tmp_path / "plan")
