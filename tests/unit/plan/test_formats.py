import json
import re

from hypothesis import given

from kubewright.lifecycle.decision import Effect, Loss
from kubewright.lifecycle.settings import Setting
from kubewright.plan import formats
from kubewright.plan.report import Certificates, ClusterPlan, Nodes, Report
from tests.unit.plan.previews import change, report_of, state_of
from tests.unit.render.samples import TEXT, seeded, spec_of


def with_groups(groups, losses=()):
    cluster = ClusterPlan("cluster", "c", "changed", [], groups, Certificates([], [], []), [], [], {}, [])
    return Report("destructive", data_loss=list(losses), clusters=[cluster])


def test_text():
    assert formats.as_text(change({"work": {"count": 6}}, work={"kubelet": {"maxPods": 60}})) == (
        "kubewright plan: DESTRUCTIVE change\n\n"
        "Data loss\n"
        "  Disks are deleted, with pods' local data: c-work-{3..6}\n\n"
        "Cluster c: changed\n"
        "  4 worker nodes drained and removed: c-work-{3..6}\n"
        "    because pools.work.count: 6 -> 2\n"
        "  2 worker nodes restarted: c-work-{1,2}\n"
        "    restarts kubelet\n"
        "    because pools.work.kubelet.maxPods: unset -> 60\n"
    )


def test_many_nodes_with_a_reason_each_stay_short():
    replaced = {"count": 100, "replace": {str(key): 1 for key in range(1, 101)}}
    report = report_of(state_of(spec_of(work={"count": 100})), spec_of(work=replaced))
    text = formats.as_text(report)
    assert "100 worker nodes drained and replaced: c-work-{1..100}\n" in text and len(text.splitlines()) < 20
    assert len(json.loads(formats.as_json(report))["clusters"][0]["nodes"][0]["why"]) == 100


def test_a_comment_is_cut_but_never_its_data_loss():
    names = [f"c-work-rack{index}" for index in range(1000)]
    groups = [Nodes([name], Effect("worker", "removed"), [Setting("key", "é" * 99, None)]) for name in names]
    text = formats.as_markdown(with_groups(groups, [Loss("disk", names)]))
    assert len(text.encode()) <= formats.COMMENT_SIZE and text.endswith(formats.CUT)
    assert len(set(re.findall(r"rack\d+", text.partition("### Cluster")[0]))) == 1000

    names = [f"{name}-{'x' * 60}" for name in names]
    text = formats.as_markdown(with_groups(groups, [Loss("disk", names)]))
    assert all(name in text for name in names) and "### Cluster" not in text


@seeded
@given(TEXT)
def test_users_text_is_never_markup(text):
    def markup(text):
        group = Nodes(["c-work-1"], Effect("worker", "changed"), [Setting(f"k{text}", f"{text}`@all", f"<b>{text}")])
        report = with_groups([group])
        assert formats.as_text(report).replace("\n", "").isprintable()
        # A code span as CommonMark has it: from a run of backticks to the next of the same length.
        return re.sub(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)", "CODE", formats.as_markdown(report))

    assert markup(text) == markup("") and "@" not in markup(text)


def test_a_cause_is_quoted_line_by_line():
    text = formats.as_markdown(Report("error", errors=["bad key\n/merge"]))
    assert text == "## kubewright plan: refused\n\n### Cause\n\n- `bad key`\n- `/merge`\n"
