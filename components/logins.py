"""The keys that kubewright logs in with."""

import pulumi
import pulumi_tls as tls

from kubewright.components.machine import Context
from kubewright.components.step import local_step
from kubewright.remote import identity
from kubewright.spec import rotation
from kubewright.spec.model import Spec
from kubewright.state.memory import Memory


def first_login_key(prefix: str, spec: Spec, memory: Memory, opts: pulumi.ResourceOptions) -> tls.PrivateKey:
    """It opens a new machine until first contact, so it is rotated too, once no machine is waiting for it."""
    name = rotation.named("first-login-key", rotation.signer(spec.rotation.ssh_key))
    machines = (each.rpartition("/") for each in memory.resources)
    if any(kind in ("machine", "server") and f"{node}/files" not in memory.resources for node, _, kind in machines):
        name = next((each for each in memory.resources if each.startswith("first-login-key")), name)
    return tls.PrivateKey(prefix + name, algorithm="ED25519", opts=opts)


class Logins:
    """On existing hosts the user's own key or agent; on machines that kubewright makes, a key of the cluster's."""

    def __init__(self, ctx: Context, first_key: tls.PrivateKey, opts: pulumi.ResourceOptions) -> None:
        self.key: pulumi.Output[str] | None = None
        self.public_key: pulumi.Output[str] | None = None
        #: Two while the key is being rotated.
        self.authorized: list[pulumi.Output[str]] = []
        #: What `ssh_config` names.
        self.identity_file: pulumi.Input[str] | None = None
        identity.check_agent(needed=ctx.spec.ssh is not None and ctx.spec.ssh.key_file is None)
        if ssh := ctx.spec.ssh:
            if ssh.key_file:
                self.key = pulumi.Output.secret(identity.read_key(ssh.key_file))
                self.identity_file = identity.portable(ssh.key_file)
            self.lasting = self.first = {"key": self.key}
            return
        pairs = {
            generation: tls.PrivateKey(ctx.name(f"login-key-{generation}"), algorithm="ED25519", opts=opts)
            for generation in rotation.trusted(ctx.spec.rotation.ssh_key)
        }
        self.authorized = [each.public_key_openssh.apply(str.strip) for each in pairs.values()]
        pair = pairs[rotation.signer(ctx.spec.rotation.ssh_key)]
        self.key, self.public_key = pair.private_key_openssh, pair.public_key_openssh.apply(str.strip)
        self.lasting = {"key": self.key}
        # The bastion has retired the first key by the time that it is passed through.
        self.first = {"key": first_key.private_key_openssh, "bastion_key": self.key}
        self.identity_file = ctx.cluster_id.apply(identity.file_of)
        local_step(ctx.name("identity-file"), {"owner": ctx.cluster_id}, opts, on_delete="forget")
        if not pulumi.runtime.is_dry_run():  # Not a resource's work: every operator's machine needs its own copy.
            pulumi.Output.all(ctx.cluster_id, self.key).apply(lambda both: identity.keep(*both))
