"""The CA tree, the certificates under it, and the cluster's other keys."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_address

import msgspec
import pulumi
import pulumi_tls as tls

from kubewright.base.layout import api_service_names
from kubewright.components.gather import gather
from kubewright.components.machine import Context, Infrastructure
from kubewright.components.step import local_step
from kubewright.lifecycle import adoption
from kubewright.render import pool_stacks, rbac
from kubewright.render.control_plane import IMPORTED
from kubewright.spec import rotation
from kubewright.spec.model import Turnover
from kubewright.spec.pool_keys import Node
from kubewright.state.adoption import GENERATION, IMPORT, AdoptedHost, Import, ImportedKeys
from kubewright.steps import adoption_import

YEAR = 8760
CA_USES = ["cert_signing", "crl_signing", "digital_signature"]

#: Client certificates that all controllers share: name -> CA, user, group.
CLIENTS = {
    "apiserver-etcd-client": ("etcd", "kube-apiserver-etcd-client", None),
    "apiserver-kubelet-client": ("kubernetes", rbac.KUBELET_CLIENT, None),
    "front-proxy-client": ("front-proxy", "front-proxy-client", None),
    "controller-manager": ("kubernetes", "system:kube-controller-manager", None),
    "scheduler": ("kubernetes", "system:kube-scheduler", None),
    "approver": ("kubernetes", rbac.APPROVER, None),
    # It makes the first bindings, so it cannot rest on one. It never leaves the controllers.
    "operator": ("kubernetes", "kubewright:operator", "system:masters"),
}


@dataclass(frozen=True)
class Pair:
    certificate: pulumi.Output[str]
    key: pulumi.Output[str]


class _Generations:
    """A CA or key, beside its successor while it is being rotated."""

    def __init__(self, turnover: Turnover, make: Callable[[int], Pair]) -> None:
        pairs = {generation: make(generation) for generation in rotation.trusted(turnover)}
        self.generation = rotation.signer(turnover)
        self.signer, self.oldest = pairs[self.generation], pairs[min(pairs)]
        self.bundle = pulumi.Output.concat(*(pair.certificate for pair in pairs.values()))


class Pki(pulumi.ComponentResource):
    def __init__(self, ctx: Context, infrastructure: Infrastructure, opts: pulumi.ResourceOptions) -> None:
        super().__init__("kubewright:index:Pki", ctx.name("pki"), None, opts)
        self._ctx, self._child = ctx, pulumi.ResourceOptions(parent=self)
        turnovers = ctx.spec.rotation
        self._imported = self._import() if ctx.decision.imported else None
        roots = _Generations(turnovers.root_ca, self._root)
        purposes = {
            "kubernetes": turnovers.kubernetes_ca,
            "etcd": turnovers.etcd_ca,
            "front-proxy": turnovers.front_proxy_ca,
        }
        self._cas = {
            purpose: _Generations(turnover, partial(self._intermediate, purpose, roots, turnover))
            for purpose, turnover in purposes.items()
        }
        self.server_trust = pulumi.Output.concat(self._cas["kubernetes"].bundle, roots.bundle)
        self.admin = self._leaf("admin", "kubernetes", "admin", rbac.ADMINS)
        signed: pulumi.Input[set[pulumi.Resource]] = self.admin.certificate.resources()
        #: For a `depends_on`.
        self.admin_signed = pulumi.Output.from_input(signed).apply(list)
        #: Changes when the certificates are renewed.
        self.issue = self.admin.certificate.apply(lambda text: hashlib.sha256(text.encode()).hexdigest()[:12])
        clients = {name: self._leaf(name, *identity) for name, identity in CLIENTS.items()}
        tokens = _Generations(turnovers.service_account_key, self._service_account)
        self._for_controllers = clients | {
            "ca": self._cas["kubernetes"].signer,
            "sa": Pair(tokens.bundle, tokens.signer.key),
        }
        self.encryption_keys = self._encryption_keys(turnovers.encryption_key)
        #: By pool: the credential of its stack.
        self.pool_stacks = {
            name: self._leaf(
                f"pool-stack/{name}/user-{it.generation}", "kubernetes", pool_stacks.user(name, it.generation)
            )
            for name, it in ctx.spec.pool_stacks.items()
        }
        self._own = {node.name: self._servers(node, infrastructure) for node in ctx.spec.nodes}
        self.register_outputs({})

    @property
    def of_workers(self) -> dict[str, pulumi.Output[str]]:
        kubernetes = self._cas["kubernetes"]
        return {"ca": kubernetes.signer.certificate, "client-ca": kubernetes.bundle, "server-ca": self.server_trust}

    def certificates(self, node: Node) -> dict[str, pulumi.Output[str]]:
        trust = self.of_workers
        if node.role != "worker":
            trust |= {"etcd/ca": self._cas["etcd"].bundle, "front-proxy-ca": self._cas["front-proxy"].bundle}
        return trust | {name: pair.certificate for name, pair in self._pairs(node).items()}

    def keys(self, node: Node) -> dict[str, pulumi.Output[str]]:
        return {name: pair.key for name, pair in self._pairs(node).items()}

    def _pairs(self, node: Node) -> Mapping[str, Pair]:
        return self._own[node.name] | (self._for_controllers if node.role == "control-plane" else {})

    def _servers(self, node: Node, infrastructure: Infrastructure) -> dict[str, Pair]:
        spec, machine = self._ctx.spec, infrastructure.machines[node.name]
        own: list[pulumi.Input[str]] = [node.name, machine.address, "localhost", "127.0.0.1"]
        pairs = {}
        if node.runs_etcd:
            for use in ("server", "peer"):
                pairs[f"etcd/{use}"] = self._leaf(f"{node.name}/etcd-{use}", "etcd", node.name, names=own, client=True)
        if node.role == "control-plane":
            inside = [*api_service_names(spec.kubernetes.cluster_domain), str(spec.network.services[1])]
            outside = [*infrastructure.api_addresses, machine.public_address, spec.api.dns_name, *spec.api.extra_sans]
            names = [*own, *inside, *(name for name in outside if name is not None)]
            leaf = self._leaf(f"{node.name}/apiserver", "kubernetes", "kube-apiserver", names=names, client=False)
            # With its issuer, so that a client that knows only the root outlives a new Kubernetes CA.
            chain = pulumi.Output.concat(leaf.certificate, self._cas["kubernetes"].signer.certificate)
            pairs["apiserver"] = Pair(chain, leaf.key)
        return pairs

    def _import(self) -> pulumi.Output[ImportedKeys]:
        """It runs once. Its result is all that is left of those keys, once the hosts are cleaned."""
        ctx, machines = self._ctx, self._ctx.decision.machines
        hosts = {
            name: AdoptedHost(
                machines.targets[name],
                machines.addresses[name],
                machines.ids[name],
                node.role == "control-plane",
                node.runs_etcd,
            )
            for node in ctx.spec.nodes
            if (name := node.name) in ctx.decision.adopted
        }

        def arguments(cluster_id: str) -> Import:
            settings, layout = adoption.settings(ctx.spec), adoption.layout(ctx.spec, machines.addresses)
            return Import(cluster_id, ctx.spec.name, hosts, settings, layout)

        once = pulumi.ResourceOptions(
            depends_on=[ctx.first], ignore_changes=["*"], additional_secret_outputs=["stdout"]
        )
        recorded = ctx.prior.imported or ctx.cluster_id.apply(arguments)
        step = local_step(ctx.name(IMPORT), recorded, self._child.merge(once), run=adoption_import.run)
        return step.stdout.apply(lambda said: msgspec.json.decode(said, type=ImportedKeys))

    def _imported_pair(self, name: str, generation: int) -> Pair | None:
        if self._imported is None or generation != GENERATION:
            return None
        pair = self._imported.apply(lambda keys: keys.pairs[name])
        return Pair(pulumi.Output.unsecret(pair.apply(lambda it: it.public)), pair.apply(lambda it: it.key))

    def _key(self, name: str) -> tls.PrivateKey:
        return tls.PrivateKey(self._ctx.name(name), algorithm="ECDSA", ecdsa_curve="P256", opts=self._child)

    def _service_account(self, generation: int) -> Pair:
        if imported := self._imported_pair("service-account", generation):
            return imported
        # RSA, which every consumer of service-account tokens can verify.
        name = self._ctx.name(f"service-account-{generation}")
        key = tls.PrivateKey(name, algorithm="RSA", rsa_bits=2048, opts=self._child)
        return Pair(key.public_key_pem, key.private_key_pem)

    def _encryption_keys(self, turnover: Turnover) -> list[list[pulumi.Input[str]]]:
        """The one that encrypts comes first. Dropped ones stay in the state, for the snapshots that need them."""
        keys: dict[int, list[pulumi.Input[str]]] = {}
        for number in range(1, self._ctx.decision.encryption_generation + 1):
            if self._imported is not None and number == GENERATION:
                keys[number] = [IMPORTED, self._imported.apply(lambda it: it.providers)]
            else:
                keys[number] = [f"key{number}", self._key(f"encryption-{number}").private_key_pem]
        in_use = dict.fromkeys([rotation.signer(turnover), *rotation.trusted(turnover)])
        return [keys[number] for number in in_use]

    def _root(self, generation: int) -> Pair:
        name = f"root-ca-{generation}"
        key = self._key(f"{name}-key").private_key_pem
        certificate = tls.SelfSignedCert(
            self._ctx.name(name),
            private_key_pem=key,
            subject={"common_name": f"kubewright root CA {generation}"},
            is_ca_certificate=True,
            set_authority_key_id=True,
            allowed_uses=CA_USES,
            validity_period_hours=30 * YEAR,
            opts=self._child,
        )
        return Pair(certificate.cert_pem, key)

    def _intermediate(self, purpose: str, roots: _Generations, turnover: Turnover, generation: int) -> Pair:
        if imported := self._imported_pair(purpose, generation):
            return imported
        # Signed by the new root, a CA that is on its way out could pose as a server after both are dropped.
        root = roots.signer if generation == turnover.generation else roots.oldest
        subject: tls.CertRequestSubjectArgsDict = {"common_name": f"{purpose} CA {generation}"}
        name = f"{purpose}-ca-{generation}"
        return self._signed(name, f"{name}-key", root, subject, (), CA_USES, 20 * YEAR)

    def _leaf(
        self,
        name: str,
        ca: str,
        user: str,
        group: str | None = None,
        *,
        names: Sequence[pulumi.Input[str]] = (),
        client: bool = True,
    ) -> Pair:
        uses = ["digital_signature", *(["server_auth"] if names else []), *(["client_auth"] if client else [])]
        subject: tls.CertRequestSubjectArgsDict = {"common_name": user}
        if group:
            subject["organization"] = group
        # Certificates are no secret, so a key that was signed again would outlive the rotation of its CA.
        key_name = rotation.named(f"{name}-key", self._cas[ca].generation)
        hours = self._ctx.spec.certificates.lifetime_hours
        return self._signed(name, key_name, self._cas[ca].signer, subject, names, uses, hours)

    def _signed(
        self,
        name: str,
        key_name: str,
        ca: Pair,
        subject: tls.CertRequestSubjectArgsDict,
        names: Sequence[pulumi.Input[str]],
        uses: list[str],
        hours: int,
    ) -> Pair:
        key = self._key(key_name).private_key_pem
        listed = gather(names, list) if names else None
        request = tls.CertRequest(
            self._ctx.name(f"{name}-request"),
            private_key_pem=key,
            subject=subject,
            dns_names=listed.apply(lambda each: _of_kind(each, addresses=False)) if listed is not None else None,
            ip_addresses=listed.apply(lambda each: _of_kind(each, addresses=True)) if listed is not None else None,
            opts=self._child,
        )
        is_ca = uses is CA_USES
        certificate = tls.LocallySignedCert(
            self._ctx.name(name),
            cert_request_pem=request.cert_request_pem,
            ca_cert_pem=ca.certificate,
            ca_private_key_pem=ca.key,
            is_ca_certificate=is_ca,
            set_subject_key_id=True,
            allowed_uses=uses,
            validity_period_hours=hours,
            early_renewal_hours=0 if is_ca else hours // 3,
            opts=self._child,
        )
        return Pair(certificate.cert_pem, key)


def _of_kind(names: Sequence[str], addresses: bool) -> list[str]:
    return [name for name in dict.fromkeys(names) if _is_address(name) == addresses]


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
