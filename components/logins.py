"""The keys that kubewright logs in with."""

import pulumi
import pulumi_tls as tls

from kubewright.remote import login
from kubewright.spec import rotation
from kubewright.spec.model import Spec


class Logins:
    """On existing hosts the user's own key or agent; on machines that kubewright makes, a key of the cluster's."""

    def __init__(
        self, spec: Spec, prefix: str, first_name: str, cluster_id: pulumi.Output[str], opts: pulumi.ResourceOptions
    ) -> None:
        first = tls.PrivateKey(prefix + first_name, algorithm="ED25519", opts=opts)
        #: It goes into user data, and is good for first contact only.
        self.first_public_key = first.public_key_openssh
        self.key: pulumi.Output[str] | None = None
        #: Two while the key is being rotated.
        self.authorized: list[pulumi.Output[str]] = []
        #: The user's own file, and what `ssh_config` names.
        self.key_file: str | None = None
        self.identity_file: pulumi.Input[str] | None = None
        #: As `login.keep` takes them.
        self.own_keys: list[pulumi.Output[str]] = []
        if spec.ssh and (file := spec.ssh.key_file):
            self.key = pulumi.Output.secret(login.read_key(file))
            self.key_file, self.identity_file = str(file.absolute()), login.portable(file)
        elif not spec.ssh:
            pairs = {
                generation: tls.PrivateKey(f"{prefix}login-key-{generation}", algorithm="ED25519", opts=opts)
                for generation in rotation.trusted(spec.rotation.ssh_key)
            }
            self.authorized = [each.public_key_openssh.apply(str.strip) for each in pairs.values()]
            pair = pairs[rotation.signer(spec.rotation.ssh_key)]
            self.key, self.identity_file = pair.private_key_openssh, cluster_id.apply(login.file_of)
            self.own_keys = [self.key, pair.public_key_openssh, first.private_key_openssh, self.first_public_key]
        #: The secrets of a step that a destroy runs.
        self.stored = {"login": {"key": self.key}}
