"""Which objects of `addons.manifests` a preview creates or changes, and in which lines."""

from kubewright.lifecycle import diffs
from kubewright.plan.preview import Change
from kubewright.plan.report import Object
from kubewright.render.addons import object_texts

NOT_RECORDED = "# The state does not have its earlier text."


def changed(step: Change | None, recorded: tuple[str, str]) -> list[Object]:
    """`step` applies them and has each one's digest, and is None if it stays the same. `recorded` are their texts."""
    if not step:
        return []
    was, becomes = (each.get("objects") or {} for each in (step.old, step.new))
    before, after = map(object_texts.parse, recorded)
    # Of very many objects the step has only counts, under names without a space.
    was, becomes = (it if all(" " in name for name in it) else texts for it, texts in ((was, before), (becomes, after)))
    by_digest = (was is before) == (becomes is after)
    return [
        Object(
            label, "changed" if label in was else "created", _diff(before.get(label), after.get(label), label in was)
        )
        for label in sorted(becomes)
        if (was.get(label) != becomes[label] if by_digest else before.get(label) != after.get(label))
    ]


def _diff(old: str | None, new: str | None, existed: bool) -> tuple[str, ...]:
    for remark in (object_texts.SECRET, object_texts.TOO_LARGE):
        if remark in (old, new):
            return (remark.strip(),)
    if new is None:
        return ()
    if old is None and existed:
        return (NOT_RECORDED,)
    return diffs.between(old or "", new) or (diffs.HIDDEN_ONLY,)
