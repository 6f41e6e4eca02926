"""A worker is sent only what differs from its pool, and that adds up to all of its files again."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kubewright.render import payloads
from kubewright.render.files import File, Payload
from tests.unit.render.samples import WORKER, public, seeded, spec_of, view_of

LINES = st.lists(st.sampled_from(["", "a", "b", "c"]), max_size=7).map("\n".join)
CLUSTER = ("controllers", "etcd_members", "api_address", "vip", "certificates")


def pool_of(spec):
    view = view_of(spec, WORKER)
    return payloads.of_pool(spec, view.node, **{name: getattr(view, name) for name in CLUSTER})


@settings(seeded, max_examples=200)
@given(LINES, LINES)
@example("a", "a\nb")
@example("a", "b\na")
@example("a\nb\nc", "")
def test_any_lines_come_back(shared, own):
    same = File("/same", b"\xff")
    pool = Payload.of({"node": [File("/a", shared, ("a.service",), "0600"), same]})
    files = [File("/a", own, ("a.service",), "0600"), same, File("/own", link="/a")]
    whole = Payload.of({"host": [File("/h", "h")], "node": files}, host={"keyless": True})
    sent = Payload.parse(whole.without(pool).by_line())
    assert sent.files("node").keys() == {"/own", *(["/a"] if own != shared else [])}
    assert sent.including(pool).text == whole.text


@pytest.mark.parametrize("facts", [{}, {"container": True}, {"container": True, "cgroup": 1}, {"resolv_conf": None}])
@pytest.mark.parametrize(
    "sections",
    [{}, {"proxy": {"http": "http://proxy.example.org:3128"}}, {"work": {"before_join": "echo NAME ADDRESS"}}],
)
def test_a_workers_files_come_back_whatever_its_machine(sections, facts):
    spec = spec_of(**sections)
    whole, pool = public(spec, WORKER, **facts), pool_of(spec)
    sent = whole.without(pool)
    assert sent.including(Payload.parse(pool.by_line())).text == whole.text
    assert (sent.pool, whole.pool) == (pool.digest, None) and len(sent.text) < len(whole.text) / 3


def test_a_change_of_the_pools_files_changes_each_workers_digest():
    specs = [spec_of({"before_join": script}) for script in ("true", "false")]
    one, other = (public(spec, WORKER).without(pool_of(spec)) for spec in specs)
    assert one.files("node") == other.files("node") and one.digests["node"] != other.digests["node"]
