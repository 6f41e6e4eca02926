"""Whatever the input, the loader gives a spec or a SpecError, and text stays text."""

import copy
import json
import re
from dataclasses import asdict
from pathlib import Path

import msgspec
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from kubewright.spec import Spec, SpecError, from_mapping

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
EXAMPLES = [path.read_text() for path in sorted((Path(__file__).parents[3] / "config/examples").glob("*.yaml"))]
DATA = [yaml.safe_load(text) for text in EXAMPLES]
SYNTAX = st.text(" \t\n\r:-#&*!|>'\"%@`[]{},?\\.0a/=\u00a0\u201c\ufeff\0\u0130\u0663", max_size=4)
WORDS = st.sampled_from(["", " ", "-", ".", "..", "*.", "1.2.3", "999.1.1.1", "0.0.0.0/0", "~a", "http://[", "a:b"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | SYNTAX | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(SYNTAX | WORDS, inner, max_size=2),
    max_leaves=3,
)


def places(value, here=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*here, key)
        yield from places(item, (*here, key))


def as_json(spec):
    return json.dumps(asdict(spec) | {"origins": {}}, default=str)


def assert_spec_or_clear_error(read, content):
    try:
        spec = read(content)
    except SpecError as error:
        lines = str(error).splitlines()
        assert len(lines) == len(error.problems) > 0
        for line in lines:
            assert re.fullmatch(r".*c\.yaml:[1-9][0-9]*: .+?: .+, .+", line)
            assert line.isprintable()
    else:
        # The loader builds the spec unvalidated, so msgspec is a second opinion on its types.
        assert msgspec.json.decode(as_json(spec), type=Spec, dec_hook=lambda kind, text: kind(text)) == spec


@seeded
@given(st.binary(max_size=40) | st.lists(SYNTAX).map("".join))
def test_any_bytes(read, content):
    assert_spec_or_clear_error(read, content)


@seeded
@given(st.sampled_from(EXAMPLES), st.randoms(use_true_random=False), st.integers(0, 12), SYNTAX)
def test_any_slip_of_the_keyboard(read, text, random, removed, typed):
    at = random.randrange(len(text))
    assert_spec_or_clear_error(read, text[:at] + typed + text[at + removed :])


@seeded
@given(st.sampled_from([(data, place) for data in DATA for place in places(data)]), VALUES, st.booleans())
def test_any_value_in_any_place(read, target, value, remove):
    data = parent = copy.deepcopy(target[0])
    *way, last = target[1]
    for key in way:
        parent = parent[key]
    parent[last] = value
    if remove:
        del parent[last]
    assert_spec_or_clear_error(read, yaml.dump(data, Dumper=yaml.CSafeDumper))


@seeded
@given(st.text() | SYNTAX, st.text(st.characters(categories=["L", "N", "P", "S"]) | st.just(" ")))
def test_text_stays_text(read, content, flag):
    pool = {"role": "control-plane", "count": 1, "files": [{"path": "/a", "content": content}]}
    data = {"local": {}, "kubernetes": {"api_server_flags": {"v": flag}}, "pools": {"c": pool}}
    for spec in (read(yaml.safe_dump(data, default_style='"').replace('!!int "1"', "1")), from_mapping(data, "c")):
        assert spec.pools["c"].files[0].content == content
        assert spec.kubernetes.api_server_flags == {"v": flag}


@settings(seeded, max_examples=30)
@given(st.sampled_from(DATA), st.randoms(use_true_random=False))
def test_the_order_of_keys_means_nothing(read, data, random):
    def shuffled(value):
        if not isinstance(value, dict):
            return value
        return {key: shuffled(value[key]) for key in random.sample(list(value), len(value))}

    assert as_json(read(json.dumps(shuffled(data)))) == as_json(read(json.dumps(data)))
