"""The keys that kubewright logs in with."""

import pulumi
import pulumi_tls as tls

from kubewright.remote import login
from kubewright.spec import rotation
from kubewright.spec.model import Spec


class Logins:
    """On existing hosts the user's own set-up; on machines that kubewright makes, a key of the cluster's."""

    def __init__(
        self, spec: Spec, prefix: str, first_name: str, cluster_id: pulumi.Output[str], opts: pulumi.ResourceOptions
    ) -> None:
        first = tls.PrivateKey(prefix + first_name, algorithm="ED25519", opts=opts)
        #: It goes into user data, and is good for first contact only.
        self.first_public_key = first.public_key_openssh
        self.key: pulumi.Output[str] | None = None
        #: Two while the key is being rotated.
        self.authorized: list[pulumi.Output[str]] = []
        self.users_own = login.users_own(spec.ssh) if spec.ssh else None
        #: What `ssh_config` names.
        self.identity_file: pulumi.Input[str] | None = None
        #: As `login.keep` takes them.
        self.own_keys: list[pulumi.Output[str]] = []
        if self.users_own:
            self.identity_file = self.users_own["key_file"]
        else:
            pairs = {
                generation: tls.PrivateKey(f"{prefix}login-key-{generation}", algorithm="ED25519", opts=opts)
                for generation in rotation.trusted(spec.rotation.ssh_key)
            }
            self.authorized = [each.public_key_openssh.apply(str.strip) for each in pairs.values()]
            pair = pairs[rotation.signer(spec.rotation.ssh_key)]
            self.key, self.identity_file = pair.private_key_openssh, cluster_id.apply(login.file_of)
            self.own_keys = [self.key, pair.public_key_openssh, first.private_key_openssh, self.first_public_key]
        #: The secrets of a step that a destroy runs.
        self.stored: dict[str, object] = {"login": {"key": self.key} if self.users_own is None else self.users_own}
