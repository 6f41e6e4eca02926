"""`addons`: charts, their values, and manifests."""

import pytest

from kubewright.base.errors import Failure
from kubewright.render.addons import own

BASE = "local: {}\npools: {all: {role: control-plane, count: 1}}\n"
REMOTE = "repository: 'oci://example.org/charts', version: 1.0.0"
MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"


@pytest.mark.parametrize(
    ("addons", "expected"),
    [
        ("charts: {a: {}}", "charts.a: names no chart"),
        (f"charts: {{a: {{path: chart, {REMOTE}}}}}", "charts.a.repository: is a second source"),
        ("charts: {a: {repository: 'https://example.org'}}", "charts.a.version: is missing"),
        ("charts: {a: {repository: 'https://example.org', version: ^1.2}}", "is not one exact version"),
        ("charts: {a: {repository: 'http://example.org', version: 1.0.0}}", "start it with https:// or oci://"),
        ("charts: {a: {path: chart, version: 1.0.0}}", "charts.a.version: means nothing with `path`"),
        ("charts: {a: {path: absent}}", "does not exist"),
        ("charts: {a: {path: .}}", "has no Chart.yaml"),
        ("charts: {a: {path: c.yaml}}", "is not a chart's archive"),
        ("charts: {metrics-server: {path: chart}}", "turn that off with `addons.metrics_server`"),
        ("charts: {manifests: {path: chart}}", "rename it"),
        ("charts: {a: {path: chart, values: {x: [.inf]}}}", "charts.a.values.x[0]: "),
        (f"charts: {{a: {{path: chart, values: {{x: {'x' * 100_000}}}}}}}", "over the limit of 96 KiB"),
        ("cinder_csi: true", "cinder_csi: needs OpenStack"),
        ("values: {cilium: {a: 1}}", "set `network.plugin: cilium`"),
        ("values: {metric-server: {a: 1}}", "write metrics-server"),
        ("network_policy: true}\nnetwork: {plugin: calico", "calico enforces policies itself"),
    ],
    ids=lambda text: text[:50],
)
def test_one_mistake_is_one_problem(read, problems, addons, expected):
    (read.folder / "chart").mkdir(exist_ok=True)
    (read.folder / "chart/Chart.yaml").write_text("name: chart")
    [problem] = problems(f"{BASE}addons: {{{addons}}}")
    assert problem.startswith("3: addons.")
    assert expected in problem


def test_charts_keep_their_order_and_may_take_the_name_of_an_addon_that_is_off(read):
    spec = read(f"{BASE}addons: {{charts: {{web: {{{REMOTE}}}, cilium: {{{REMOTE}, namespace: net}}}}}}")
    assert [(each.name, each.namespace) for each in own.releases(spec)] == [("web", "web"), ("cilium", "net")]


def test_values_have_the_types_that_helm_reads(read):
    typed = (
        "[on, No, y, oN, ~, 0644, 0x1F, 1_000, 1.10, 1e3, 089, '1', 2024-01-02, 1:30, 1.2.3, 10m, \"a\\nb\", '', {}]"
    )
    spec = read(f"{BASE}addons: {{values: {{metrics-server: {{all: {typed}, gone: null}}}}}}")
    meant = [True, False, True, "oN", None, 420, 31, 1000, 1.1, 1000.0, 89.0, "1", "2024-01-02", "1:30", "1.2.3", "10m"]
    assert repr(spec.addons.values["metrics-server"]) == repr({"all": [*meant, "a\nb", "", {}], "gone": None})


@pytest.mark.parametrize(
    ("text", "line", "expected"),
    [
        (MAP + "---\nkind: Secret\nstringData: {a: hunter2}\n", 5, "without `apiVersion`"),
        ("apiVersion: v1\nkind: Pod\nmetadata: {generateName: a}", 1, "without `metadata.name`"),
        (MAP + "data: hunter2: b\n", 4, "is not YAML"),
        (MAP + "data: {{ hunter2 }}\n", 4, "{{template}}"),
        (MAP + "data: !vault hunter2\n", 4, "YAML tag"),
        ("- hunter2\n", 1, "is not a Kubernetes object"),
        (MAP + "---\n" + MAP, 5, "has ConfigMap a like line 1"),
        ("a: " + "[" * 500 + "]" * 500, 1, "nested too deeply"),
        (MAP + "data: *hunter2\n", 4, "no finished anchor"),
        (MAP + "data:\n  a: b\n  <<: hunter2\n", 6, "merges what is not a mapping"),
        ("a0: &a0 x\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 9)), 8, "repeats too much"),
    ],
    ids=range(11),
)
def test_a_manifests_mistake_has_its_own_line_and_is_not_quoted(read, problems, text, line, expected):
    (read.folder / "m.yaml").write_text(text)
    [problem] = problems(f"{BASE}addons: {{manifests: [m.yaml]}}")
    assert problem.startswith(f"3: addons.manifests[0]: line {line} of ")
    assert expected in problem
    assert "hunter2" not in problem


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_manifest_may_do_what_a_cluster_file_may_not(read, encoding):
    text = MAP + "a: &a {k: 1}\nb: &a {k: !!int '2'}\nc:\n  <<: *a\n  <<: {k: 3, l: one\n    two}\n"
    (read.folder / "m.yaml").write_text(text, encoding, newline="\r\n")
    _, [body], _ = own.objects(read(f"{BASE}addons: {{manifests: [m.yaml]}}"))
    assert body["c"] == {"k": 2, "l": "one two"}


def test_secrets_are_kept_apart_from_the_other_objects(read):
    secret = "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: x}, stringData: {a: hunter2}}"
    merging = "a: &a {k: =, on: yes}\nb: {<<: *a, k: 2020-01-01}\n"
    (read.folder / "m.yaml").write_text(f"---\n# nothing\n---\nkind: List\nitems: [{secret}]\n---\n{MAP}{merging}")
    shown, public, secrets = own.objects(read(f"{BASE}addons: {{manifests: [m.yaml]}}"))
    assert list(shown) == ["Secret x/s", "ConfigMap a"]
    assert (public[0], public[1]["b"]) == (None, {"k": "2020-01-01", "on": True})
    assert "hunter2" not in repr((shown, public))
    assert secrets[0]["stringData"] == {"a": "hunter2"}


@pytest.mark.parametrize(("text", "expected"), [("", "is not set"), ("hunter2", "mapping"), ("a: [hunter2", "mapping")])
def test_secret_values_must_be_a_mapping(read, monkeypatch, text, expected):
    monkeypatch.setenv("WEB", text)
    with pytest.raises(Failure, match=f"^addons.charts.web.secret_values_env: WEB .*{expected}") as raised:
        own.secret_values(read(f"{BASE}addons: {{charts: {{web: {{{REMOTE}, secret_values_env: WEB}}}}}}"))
    assert "hunter2" not in str(raised.value)
