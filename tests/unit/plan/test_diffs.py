"""Scripts, files and objects as diffs, and where each reason is given."""

import json
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from kubewright.lifecycle import diffs
from kubewright.plan import formats
from kubewright.render.addons import object_texts
from tests.support import keys
from tests.support.addons import thing
from tests.unit.plan.previews import addon, change, decided, report_of, state_of, summary_of
from tests.unit.render.samples import seeded, spec_of

LONG = "".join(f"echo {n}\n" for n in range(200))


def in_every_format(report):
    return [show(report) for show in formats.FORMATS.values()]


def below_nodes(report):
    return [line.strip() for line in formats.as_text(report).partition("    because ")[2].splitlines()]


def test_one_label_is_one_line_that_says_where_it_is():
    labels = {f"l{n}": "a" for n in range(200)}
    spec = replace(spec_of(work={"labels": labels | {"l7": "b"}}), origins={"pools.work.labels.l7": "base.yaml:9"})
    report = report_of(state_of(spec_of(work={"labels": labels})), spec)
    assert below_nodes(report) == ["pools.work.labels.l7: a -> b (base.yaml:9)"]
    assert all("base.yaml:9" in text for text in in_every_format(report))


def test_a_script_shows_the_line_that_changed():
    report = change({"work": {"before_join": LONG}}, work={"before_join": LONG.replace("echo 70\n", "echo ```\n")})
    lines = ["@@ -71,5 +71,5 @@", " echo 68", " echo 69", "-echo 70", "+echo ```", " echo 71", " echo 72"]
    text, markdown, as_json = in_every_format(report)
    assert text.endswith("because pools.work.before_join:\n" + "".join(f"      {line}\n" for line in lines))
    assert markdown.endswith("".join(f"    {line}\n" for line in ["````diff", *lines, "````"]))
    assert json.loads(as_json)["clusters"][0]["nodes"][0]["why"][0]["diff"] == lines


def test_files_show_their_lines_and_never_a_secret():
    def file(name, content, **more):
        return {"path": f"/etc/{name}", "content": content, **more}

    old = [file("a", LONG), file("b", "hunter2"), file("c", "swordfish", secret=True), file("d", "x"), file("e", "x")]
    key = keys.new_key()
    new = [file("a", f"{LONG}curl https://me:marlin@example.org\n"), file("b", "hunter2", secret=True)]
    new += [file("c", "barracuda", secret=True), file("d", "x", mode="0755"), file("f", key)]
    report = change({"work": {"files": old}}, work={"files": new})
    assert below_nodes(report) == [
        "pools.work.files:",
        *("--- /etc/a", "@@ -199,2 +199,3 @@", "echo 198", "echo 199", "+curl https://***@example.org"),
        *("--- /etc/b", "# It is secret."),
        *("--- /etc/d", "# Its mode changes from 0644 to 0755."),
        *("--- /etc/e", "# It is removed."),
        *("--- /etc/f", "# It is secret."),
    ]
    secrets = ("hunter2", "swordfish", "barracuda", "marlin", keys.body(key))
    assert not [word for text in in_every_format(report) for word in secrets if word in text]


def test_a_long_diff_is_cut_but_in_json():
    text, markdown, as_json = in_every_format(change(work={"before_join": LONG}))
    assert all("# And 143 more lines." in each and "echo 199" not in each for each in (text, markdown))
    assert "+echo 199" in as_json


def manifests(objects, counted=False):
    digests = {label: str(body) if body else "secret" for label, body in objects.items()}
    return addon("manifests", {"objects": {"ConfigMap": "9"} if counted else digests, "digest": str(digests)})


def of_objects(old, new, recorded=True, counted=False):
    spec = spec_of()
    before, after = (state_of(spec) | each for each in (manifests(old, counted), manifests(new)))
    texts = object_texts.render(old) if recorded else "", object_texts.render(new)
    return summary_of(before, after, decided(state_of(spec), spec, object_texts=texts))


def config_map(name, label="a", **data):
    body = thing("ConfigMap", name, data=data)
    body["metadata"]["labels"] = {"tier": label}
    return {f"ConfigMap {name}": body}


def test_one_label_among_many_objects_is_a_few_lines():
    old = {label: body for n in range(200) for label, body in config_map(f"m{n}", script=LONG[:400]).items()}
    new = old | config_map("m7", "b", script=LONG[:400])
    for counted in (False, True):
        report = of_objects(old, new, counted=counted)
        assert [line.strip() for line in formats.as_text(report).partition("manifests: changed\n")[2].splitlines()] == [
            "changes ConfigMap m7",
            *("@@ -57,4 +57,4 @@", "metadata:", "labels:", "-    tier: a", "+    tier: b", "name: m7"),
        ]
        assert all("+    tier: b" in text for text in in_every_format(report))


def test_what_cannot_be_shown_of_an_object_is_said():
    large = "x" * object_texts.MAX_BYTES
    old = config_map("a", word="hunter2") | config_map("b", text=large) | config_map("c", url="s3://a:marlin@b")
    new = {"ConfigMap a": None} | config_map("b", "b", text=large) | config_map("c", url="s3://a:swordfish@b")
    report = of_objects(old, new)
    assert [each.diff for each in report.clusters[0].addons[0].objects] == [
        ("# It is secret.",),
        ("# It is too large to record.",),
        ("# Only a hidden value changes.",),
    ]
    assert "marlin" not in object_texts.render(old)
    report = of_objects(config_map("a"), config_map("a", "b") | config_map("new"), recorded=False)
    assert [(each.action, each.diff[-1]) for each in report.clusters[0].addons[0].objects] == [
        ("changed", "# The state does not have its earlier text."),
        ("created", "+  name: new"),
    ]


@seeded
@given(st.dictionaries(st.sampled_from(["A a", "B b"]), st.text(alphabet="-\n a\r\u2028\x85#")))
def test_no_text_of_an_object_passes_for_another_object(texts):
    objects = {label: {"data": text, text: text + "\n--- C c\n"} for label, text in texts.items()}
    assert object_texts.parse(object_texts.render(objects)).keys() == objects.keys()


@seeded
@given(*[st.lists(st.sampled_from("abc"), max_size=20)] * 2)
def test_a_diff_turns_the_old_text_into_the_new(old, new):
    made, at = [], 0
    for line in diffs.between(*("".join(f"{each}\n" for each in lines) for lines in (old, new))):
        if line.startswith("@@"):
            first, count = map(int, line.split()[1][1:].split(","))
            made, at = made + old[at : first - bool(count)], first - bool(count)
            continue
        if line[0] != "+":
            assert old[at] == line[1:]
            at += 1
        made += [line[1:]] * (line[0] != "-")
    assert made + old[at:] == new
