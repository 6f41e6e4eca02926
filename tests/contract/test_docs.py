"""What the manual shows exists: its examples load, its links lead somewhere, and its commands have those flags."""

import dataclasses
import re
import shlex
from pathlib import Path
from urllib.parse import unquote

import click
import pytest
import yaml

from kubewright import spec
from kubewright.base.errors import Failure
from kubewright.cli.main import COMMANDS, kubewright
from kubewright.spec.backends import BACK_ENDS
from tests.support import pages
from tests.support.stack import CHECKOUT

each_page = pytest.mark.parametrize("page", pages.pages(), ids=lambda page: str(page.relative_to(CHECKOUT)))
TARGETS = set(re.findall(r"^([a-z-]+):", (CHECKOUT / "Makefile").read_text(), re.MULTILINE))


def is_cluster(text):
    return re.search(r"^pools:", text, re.MULTILINE) and re.search(rf"^({'|'.join(BACK_ENDS)}):", text, re.MULTILINE)


def test_every_example_file_loads():
    files = [*CHECKOUT.glob("config/**/*.yaml"), *CHECKOUT.glob("examples/**/*.y*ml")]
    clusters = [file for file in files if is_cluster(file.read_text())]
    assert set(CHECKOUT.glob("config/**/*.yaml")) <= set(clusters) != set()
    for file in files:
        assert spec.load(file, "example").nodes if file in clusters else list(yaml.compose_all(file.read_text()))


@each_page
def test_every_yaml_example_parses_and_every_whole_cluster_file_loads(page, tmp_path):
    examples = pages.blocks(page, "yaml")
    for text in examples:
        assert list(yaml.compose_all(text))
        if is_cluster(text):
            if base := yaml.safe_load(text).get("extends"):  # A page shows the base first.
                (tmp_path / base).parent.mkdir(exist_ok=True)
                (tmp_path / base).write_text(examples[0])
            (tmp_path / "example.yaml").write_text(text)
            assert spec.load(tmp_path / "example.yaml").nodes


def unknown_keys(text):
    """In a part of a cluster file. Its other errors may be due to what it leaves out."""
    part = next(yaml.safe_load_all(text))
    if not part.keys() & {field.name for field in dataclasses.fields(spec.Spec)}:
        return []
    part.pop("extends", None)
    try:
        spec.from_mapping(part, "example")
    except Failure as failure:
        return re.findall(r"(\S+): is not a known key", str(failure))
    return []


@each_page
def test_every_part_of_a_cluster_file_has_keys_that_exist(page):
    assert [key for text in pages.blocks(page, "yaml") for key in unknown_keys(text)] == []


def test_the_search_for_keys_finds_wrong_ones():
    assert unknown_keys("pools:\n  gpu: {lables: {}}\netcd: {quota: 1}\n") == ["pools.gpu.lables", "etcd.quota"]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", pages.prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_every_relative_link_leads_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", pages.prose(page)):
        name, _, anchor = unquote(link).partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_links_to_every_page():
    readme = pages.prose("README.md")
    assert [page.name for page in CHECKOUT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def uses(program, page):
    """The words after `program`, wherever the page shows it as a command."""
    code = re.findall(r"`([^`\n]+)`", pages.prose(page))
    code += "".join(pages.blocks(page, "sh")).replace("\\\n", " ").splitlines()
    code += [line[2:] for line in "".join(pages.blocks(page, "console")).splitlines() if line.startswith("$ ")]
    start = r"(?:^|[(;|&]|/run|sudo)\s*(?:\w+=\S+ )*"
    found = (rest for line in code for rest in re.findall(rf"{start}{program} ([^;|&>)#]+)", line))
    return [rest.replace("[", " ").replace("]", " ").replace("\\", " ").split() for rest in found]


def unknown_in(words):
    context = click.Context(kubewright)
    command = kubewright if words[0].startswith("-") else kubewright.get_command(context, words[0])
    if command is None:
        return words[:1]
    if words[0] == "ssh":  # What follows the node is the node's.
        words = words[:2]
    known = {"--help", "-h", *(flag for each in command.params for flag in (*each.opts, *each.secondary_opts))}
    return [word for word in words if re.match(r"--?[a-z]", word) and word.partition("=")[0] not in known]


@each_page
def test_every_command_flag_and_make_target_exists(page):
    assert [shlex.join(words) for words in uses("kubewright", page) if words and unknown_in(words)] == []
    shown = {word for words in uses("make", page) for word in words if re.fullmatch(r"[a-z][a-z-]*", word)}
    assert shown - TARGETS == set()


def test_the_search_for_commands_finds_wrong_ones(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("`kubewright nope`\n```sh\n(umask 077; kubewright check \\\n --jsn >a)\nA=1 make it\n```\n")
    assert [unknown_in(words) for words in uses("kubewright", page)] == [["nope"], ["--jsn"]]
    assert uses("make", page) == [["it"]]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_flag_has_help_and_a_place_in_the_manual(name):
    command = kubewright.get_command(click.Context(kubewright), name)
    assert command.help
    assert [each.name for each in command.params if isinstance(each, click.Option) and not each.help] == []
    assert any(re.search(rf"(kubewright |`){name}\b", page.read_text()) for page in pages.pages())


def keys(annotation, path=()):
    """Every key of the cluster file, with `*` for a name of the user's."""
    if dataclasses.is_dataclass(annotation):
        for field in dataclasses.fields(annotation):
            yield ".".join((*path, field.name))
            yield from keys(field.type, (*path, field.name))
    for inner in getattr(annotation, "__args__", ()):
        yield from keys(inner, (*path, "*") if getattr(annotation, "__origin__", None) is dict else path)


def test_the_keys_offered_to_kubesprays_users_exist():
    offered = set(re.findall(r"`([a-z]+(?:\.[a-z_*]+)+)`", pages.prose(Path("docs/from-kubespray.md"))))
    offered = {key for key in offered if not key.endswith(".yml")}
    assert len(offered) > 20 and offered - set(keys(spec.Spec)) == set()


def test_the_readme_has_no_command_that_the_walk_would_miss():
    assert {" ".join(words) for words in uses("make", CHECKOUT / "README.md")} == {"up", "down", "test"}
    clone, project = pages.readme_commands()
    assert clone.startswith("make up") and project.endswith("pulumi destroy\n")
