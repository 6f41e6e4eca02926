"""Each token and property that the program uses is in the official SDKs, and in the offline plugins."""

import json
import subprocess
from importlib.metadata import version

import pytest

from tests.contract.usage import Usage
from toolchain import CHECKOUT, pins

# The SDKs warn on import, of resources that the program does not use.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(scope="module")
def described(toolchain):
    found = {}
    for name in pins.PLUGINS:
        found |= json.loads(subprocess.check_output([toolchain.plugin(name), "describe"]))
    return found


@pytest.fixture(scope="module")
def program():
    usage = Usage()
    for file in sorted((CHECKOUT / "components").rglob("*.py")):
        usage.read(file.read_text(), file.relative_to(CHECKOUT))
    return usage


def test_the_program_uses_all_three_providers(program):
    assert {"command:remote:Command", "tls:index/privateKey:PrivateKey"} <= program.tokens.keys()
    assert "openstack:compute/instance:Instance" in program.tokens


def test_the_sdks_have_all_that_the_program_uses(program):
    assert program.not_in_sdk == []


def test_the_offline_plugins_have_all_that_the_program_uses(program, described):
    assert list(program.not_in_plugins(described)) == []


@pytest.mark.parametrize("name", pins.PLUGINS)
def test_plugins_are_pinned_to_their_sdks(name):
    assert version(f"pulumi-{name}") == pins.PLUGINS[name]


@pytest.mark.parametrize(
    ("line", "missing"),
    [
        ("cloud.compute.FloatingIp('a')", "compute.FloatingIp"),
        ("cloud.compute.Instance('a', flavour='b')", "compute.Instance.flavour"),
        ("cloud.compute.Instance('a', networks=[{'prot': 'b'}])", "compute.Instance.networks.prot"),
        ("cloud.compute.InstanceNetworkArgs(prot='b')", "compute.InstanceNetworkArgs.prot"),
        ("cloud.networking.get_network_output(label='b')", "networking.get_network_output.label"),
    ],
)
def test_what_an_sdk_lacks_is_noticed(line, missing):
    usage = Usage().read(f"import pulumi_openstack as cloud\n{line}", "a.py")
    assert usage.not_in_sdk == [f"a.py:2: pulumi_openstack.{missing}"]


@pytest.mark.parametrize(
    ("line", "missing"),
    [
        ("remote.CopyToRemote('a')", "command:remote:CopyToRemote"),
        ("local.run(command='true')", "command:local:run"),
        ("local.Command('a', **{'asset_paths': []})", "command:local:Command.assetPaths"),
        ("local.Command('a').archive", "command:local:Command.archive"),
    ],
)
def test_what_a_plugin_lacks_is_noticed(described, line, missing):
    usage = Usage().read(f"from pulumi_command import local, remote\n{line}", "a.py")
    assert set(usage.not_in_plugins(described)) == {missing}


def test_a_list_in_place_of_an_object_is_noticed():
    token = "tls:index/certRequest:CertRequest"
    usage = Usage().read("import pulumi_tls\npulumi_tls.CertRequest('a', subject={})", "a.py")
    described = {token: {"subject": {"shape": "list", "input": True}}}
    assert set(usage.not_in_plugins(described)) == {f"{token}.subject: list, not object"}
