"""Two operators of one cluster on existing hosts, each with an SSH set-up of their own."""

import pytest

from tests.support import checks
from tests.support.stack import Stack, changed
from tests.support.yard import USER, Yard

FOR_BOB = """
printf 'TrustedUserCAKeys /etc/ssh/ca.pub\\n' >/etc/ssh/sshd_config.d/firm.conf
echo '{ca}' >/etc/ssh/ca.pub; systemctl reload ssh
useradd -m -p '*' bob; echo 'bob ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/bob
""".strip()


@pytest.mark.soak
def test_aliases_a_jump_host_and_a_certificate_give_both_the_same_cluster(new_stack, tmp_path):
    with Yard(tmp_path, "own-ssh", "10.214.43.0/24") as yard:
        for name in ("jump", "one", "two"):
            yard.boot(name)
        pools = {
            "control": {"role": "control-plane", "hosts": {"a": "One"}},
            "work": {"role": "worker", "hosts": {"a": "Two"}},
        }
        alice = new_stack("own-ssh", {"ssh": {"config": "../ssh"}, "pools": pools})
        aliases = "".join(f"Host {name.title()}\n  HostName {address}\n" for name, address in yard.addresses.items())
        (tmp_path / "known").write_text("".join(f"{yard.addresses[it]} {key}\n" for it, key in yard.host_keys.items()))
        own = f"Host One Two\n  ProxyJump Jump\nHost *\n  User {USER}\n  IdentityFile {yard.key_file}\n"
        (alice.folder / "ssh").write_text(f"{aliases}{own}  UserKnownHostsFile {tmp_path}/known\n")
        for name in ("ca", "bob"):
            alice.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name)
        alice.run("ssh-keygen", "-s", tmp_path / "ca", "-I", "bob", "-n", "bob", tmp_path / "bob.pub")
        for name in yard.addresses:
            yard.run(name, "cloud-init status --wait >/dev/null || true")
            yard.run(name, FOR_BOB.format(ca=(tmp_path / "ca.pub").read_text().strip()))

        alice.up()
        assert checks.all_ready(alice) and yard.addresses["one"] in alice.outputs["api_endpoint"]
        assert yard.run("jump", "journalctl --unit ssh").count("Accepted publickey") > 10
        state = alice.run("pulumi", "stack", "export", "--show-secrets", merged=False).stdout
        assert yard.key_file.read_text().splitlines()[-3] not in state

        bob = Stack.of_colleague(alice, tmp_path / "elsewhere")
        own = f"Host *\n  User bob\n  IdentityFile {tmp_path}/bob\n  UserKnownHostsFile /dev/null\n"
        (bob.folder / "ssh").write_text(aliases + own)
        bob.pulumi("preview", "--expect-no-changes")
        assert bob.kubewright("ssh", "work-a", "id", "-un").stdout == "bob\n"
        bob.cluster["pools"]["work"]["kubelet"] = {"maxPods": 50}
        assert "own-ssh-work-a/join" in changed(bob.up())
        alice.write(bob.cluster)
        alice.pulumi("preview", "--expect-no-changes")
        another_source_gets_folders_of_its_own(alice)
        bob.destroy()
        assert [yard.disk_id(name) for name in ("one", "two")] == ["", ""]


def another_source_gets_folders_of_its_own(stack):
    stack.kubewright("bundle", "config/own-ssh.yaml", "--output", "own.bundle")
    stack.cluster["artifacts"] = {"bundle": "../own.bundle"}
    stack.up()
    for node in stack.nodes():
        assert (
            "-bundle/kubelet"
            in stack.run("kubewright", "ssh", node, "sudo readlink /proc/$(pgrep -x kubelet)/exe").stdout
        )
    assert checks.all_ready(stack)
