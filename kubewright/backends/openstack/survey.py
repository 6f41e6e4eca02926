"""Asks the cloud at once all that the decision needs. It changes nothing."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar

from openstack.connection import Connection

from kubewright.backends.openstack import addresses, credential, integration, lookups, owned
from kubewright.backends.openstack.connection import asking, cloud_name, connect, interface_of
from kubewright.base.errors import Failure
from kubewright.base.placeholders import is_unknown
from kubewright.spec.model import Spec
from kubewright.state.cloud import CloudFacts, Network, PoolSubnet, Quota, Router, Site
from kubewright.state.prior import PriorState
from kubewright.state.servers import DesiredServer, Server

Answer = TypeVar("Answer")
#: The servers that may have to be built. Only their images and flavors are looked up.
Unsettled = Callable[[Sequence[Server], Mapping[str, Sequence[PoolSubnet]]], Sequence[DesiredServer]]


def survey(spec: Spec, prior: PriorState, unsettled: Unsettled) -> CloudFacts:
    assert spec.openstack
    with connect(spec.openstack.cloud, spec.openstack.region) as cloud, ThreadPoolExecutor(8) as threads:
        lookups.require_one_region(cloud)
        if "load-balancer" in spec.openstack.unused_services(spec.addons):
            # Once the API has served, no killed run can have left a load balancer for it.
            (lookups.pass_over if prior.api_served else lookups.pass_over_if_failing)(cloud, "load-balancer")
        asker = _Survey(cloud, threads)
        things = asker.ask("list leftovers", owned.find, spec.name, prior.cluster_id) if prior.cluster_id else None
        facts, found = asker.facts(spec, prior, unsettled), things.result() if things else []
        holders = {each.holder for each in found if each.kind == "port"} - {"", *(each.id for each in facts.live)}
        soft_deleted = asker.ask("look for deleted servers", lookups.soft_deleted, holders).result()
        return replace(facts, things=found, soft_deleted=soft_deleted)


class _Survey:
    def __init__(self, cloud: Connection, threads: ThreadPoolExecutor) -> None:
        self._cloud, self._threads = cloud, threads
        self._problems: list[str] = []
        self._warnings: list[str] = []

    def ask(self, what: str, lookup: Callable[..., Answer], *arguments: Any) -> Future[Answer]:
        return self._threads.submit(asking(what)(lookup), self._cloud, *arguments)

    def _take(self, asked: Future[Answer] | None) -> Answer | None:
        try:
            return asked.result() if asked else None
        except Failure as failure:
            self._problems.append(str(failure))
            return None

    def facts(self, spec: Spec, prior: PriorState, unsettled: Unsettled) -> CloudFacts:
        cloud, ask, take = spec.openstack, self.ask, self._take
        assert cloud
        services = lookups.services(self._cloud)
        live = ask("list servers", lookups.servers, spec.name)
        subnet = ask("list networks", lookups.subnet, spec)
        lacks = ask("list Neutron's extensions", lookups.lacking_extensions)
        external = router = groups = balancer = access = further = floating_ip = None
        if any(pool.networks for pool in spec.pools.values()):
            further = ask("list networks", addresses.pool_subnets, spec)
        if cloud.api_floating_ip:
            floating_ip = ask("list floating IPs", addresses.floating_ip, str(cloud.api_floating_ip), prior.cluster_id)
        if cloud.external_network:
            external = ask("list external networks", lookups.external_network, cloud.external_network)
        if cloud.router:
            router = ask("list routers", lookups.router, cloud.router)
        if any(pool.security_groups for pool in spec.pools.values()):
            groups = ask("list security groups", lookups.security_groups)
        if (cloud.api_endpoint == "octavia" or spec.addons.cloud_controller) and "load-balancer" in services:
            what = "use Octavia (it may need the role load-balancer_member; `api_endpoint: vip` needs none)"
            balancer = ask(what, lookups.balancer_flavor, cloud.octavia)
        elif cloud.api_endpoint == "octavia":
            self._problems.append("openstack.api_endpoint: this region has no Octavia; use `vip` or `direct`")
        kept = credential.resource_name(spec)
        going = {prior.cloud_ids[name]: secret for name, secret in prior.credentials.items() if name != kept}
        take(ask("check the add-ons' old login", integration.check_retirement, going))
        if credential.addons(spec):
            access = ask(
                "check the add-ons' login", integration.access, spec, kept in prior.credentials, prior.cloud_ca
            )
        quotas = [ask("read Neutron's quota", lookups.network_quota), ask("read Nova's quota", lookups.compute_quota)]

        pool_subnets = further.result() if further else {}
        desired_servers = unsettled(live.result(), pool_subnets)
        keys = {desired.image: _image_key(spec, desired) for desired in reversed(desired_servers)}
        keys = {image: key for image, key in keys.items() if not is_unknown(image)}
        images = {image: ask("look up images", lookups.image, key, image) for image, key in keys.items()}
        flavors = ask("list flavors", lookups.flavors) if desired_servers else None
        zones = ask("list zones", lookups.zones) if any(desired.zones for desired in desired_servers) else None
        volume_types = None
        if on_volumes := [desired for desired in desired_servers if desired.volume_size or desired.volumes]:
            if lookups.VOLUME_SERVICES & set(services):
                volume_types = ask("list volume types", lookups.volume_types)
                quotas.append(ask("read Cinder's quota", lookups.volume_quota))
            else:
                key = "boot_volume" if on_volumes[0].volume_size else "volumes"
                self._problems.append(f"{on_volumes[0].key}.{key}: this region has no Cinder; remove it")

        site = self._site(subnet, external, router)
        routers = ask("list routers", lookups.routers_on, site.subnet) if site and site.subnet else None
        subnet_id, taken = site.subnet.id if site and site.subnet else prior.cloud_ids.get("subnet"), None
        if subnet_id and any(pool.addresses for pool in spec.pools.values()):
            taken = ask("list ports", addresses.taken, subnet_id)
        return CloudFacts(
            str(self._cloud.current_project_id),
            self._cloud.config.get_region_name() or "",
            site,
            live.result(),
            {name: found for name, asked in images.items() if (found := take(asked))},
            take(flavors),
            take(zones),
            take(volume_types),
            take(groups),
            take(balancer),
            self._quotas(quotas),
            endpoints={} if prior.has_ports else lookups.addresses(services),
            routers=take(routers),
            warnings=self._warnings,
            cloud=cloud_name(cloud.cloud),
            access=take(access),
            interface=interface_of(self._cloud),
            lacks=take(lacks) or (),
            pool_subnets=pool_subnets,
            api_floating_ip=take(floating_ip),
            taken=take(taken) or {},
            problems=self._problems,
        )

    def _site(
        self, subnet: Future[Site], external: Future[Network] | None, router: Future[Router] | None
    ) -> Site | None:
        known = len(self._problems)
        site, found_external, found_router = self._take(subnet), self._take(external), self._take(router)
        complete = len(self._problems) == known
        return replace(site, external=found_external, router=found_router) if site and complete else None

    def _quotas(self, asked: Sequence[Future[dict[str, Quota]]]) -> dict[str, Quota]:
        """Some clouds hide them, and that is no reason to refuse."""
        found: dict[str, Quota] = {}
        for each in asked:
            try:
                found |= each.result()
            except Failure as failure:
                self._warnings.append(f"{failure}; it is not checked")
        return found


def _image_key(spec: Spec, desired: DesiredServer) -> str:
    return "openstack.image" if spec.openstack and desired.image == spec.openstack.image else f"{desired.key}.image"
