"""OpenSSH and a shell read back what was meant. Nothing connects: `ssh -G` only prints its settings."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubewright.remote import ssh_config
from kubewright.remote.shell import as_root
from tests.unit.render.samples import LINE, TEXT, seeded

few = settings(seeded, max_examples=20)
BASTION = {
    "name": "jump",
    "host": "192.0.2.1",
    "port": 2222,
    "user": "j",
    "host_key": "ssh-ed25519 BB",
    "bastion": None,
}
NODE = {
    **BASTION,
    "name": "node",
    "host": "192.0.2.2",
    "host_key": "ssh-ed25519 AA $(a) %h\nUser x",
    "bastion": BASTION,
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("ssh") / "config"

    def read(text, host):
        file.write_text(text)
        said = subprocess.check_output(["ssh", "-G", "-T", "-F", file, host], text=True)
        return dict(line.split(" ", 1) for line in said.splitlines())

    return read


@few
@given(name=LINE, user=st.from_regex(r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,8}", fullmatch=True))
def test_users_and_key_files_stay_one_word(read, name, user):
    found = read(ssh_config.render([NODE | {"user": user}], f"/keys/{name}.key"), "node")
    # ssh expands `%` only when it opens the file.
    assert (found["user"], found["identityfile"]) == (user, f"/keys/{name}.key".replace("%", "%%"))


def test_each_hop_believes_its_pinned_key_alone(read):
    text = ssh_config.render([NODE, NODE | {"name": "other"}], "/key", "/bastion-key")
    node, bastion = read(text, "node"), read(text, "jump")
    assert text.count("Host jump\n") == 1
    assert (node["hostname"], node["port"], node["user"], node["proxyjump"]) == ("192.0.2.2", "2222", "j", "jump")
    assert node["knownhostscommand"] == "/bin/echo node ssh-ed25519 AA"
    assert (bastion["knownhostscommand"], bastion["identityfile"]) == ("/bin/echo jump ssh-ed25519 BB", "/bastion-key")
    for hop in (node, bastion):
        assert (hop["stricthostkeychecking"], hop["hostkeyalgorithms"]) == ("true", "ssh-ed25519")
        assert hop["userknownhostsfile"] == hop["globalknownhostsfile"] == "/dev/null"


@few
@given(st.lists(TEXT, max_size=4), st.sampled_from(["root", "ops"]))
def test_a_shell_passes_on_the_very_words(words, user):
    sudo = 'sudo() { printf "sudo %s\\0" "$1"; shift; "$@"; }\n'
    said = subprocess.check_output(["sh", "-c", sudo + as_root(user, "printf", "%s\\0", "first", *words)])
    assert os.fsdecode(said).split("\0")[:-1] == [*(["sudo -n"] if user == "ops" else []), "first", *words]
