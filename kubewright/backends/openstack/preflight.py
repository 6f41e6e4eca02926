"""Asks the cloud everything at once, and gives the plan or every reason against it."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar

from openstack.connection import Connection

from kubewright.backends.openstack import credential, integration, lookups, owned
from kubewright.backends.openstack.connection import asking, connect
from kubewright.base.errors import Failure
from kubewright.lifecycle.openstack import leftovers, networks, plan
from kubewright.lifecycle.openstack.plan import Facts, Past, Plan
from kubewright.lifecycle.openstack.quota import Quota
from kubewright.lifecycle.openstack.servers import Wish
from kubewright.spec.model import Spec

Answer = TypeVar("Answer")


def prepare(spec: Spec, past: Past) -> Plan:
    """It changes nothing."""
    assert spec.openstack
    with connect(spec.openstack.cloud, spec.openstack.region) as cloud, ThreadPoolExecutor(8) as threads:
        lookups.require_one_region(cloud)
        survey = _Survey(cloud, threads)
        asked = survey.ask("list leftovers", owned.find, spec.name, past.owner) if past.owner else None
        facts = survey.facts(spec, past)
        things = asked.result() if asked else []
    left = leftovers.of(things, past.ids)
    decided = plan.decide(spec, past, replace(facts, things=things, leftovers=left))
    return replace(decided, warnings=[*decided.warnings, *survey.warnings])


class _Survey:
    def __init__(self, cloud: Connection, threads: ThreadPoolExecutor) -> None:
        self._cloud, self._threads = cloud, threads
        self._problems: list[str] = []
        self.warnings: list[str] = []

    def ask(self, what: str, lookup: Callable[..., Answer], *arguments: Any) -> Future[Answer]:
        def answer() -> Answer:
            with asking(what):
                return lookup(self._cloud, *arguments)

        return self._threads.submit(answer)

    def _take(self, asked: Future[Answer] | None) -> Answer | None:
        try:
            return asked.result() if asked else None
        except Failure as failure:
            self._problems.append(str(failure))
            return None

    def facts(self, spec: Spec, past: Past) -> Facts:
        cloud, ask, take = spec.openstack, self.ask, self._take
        assert cloud
        services = lookups.services(self._cloud)
        live = ask("list servers", lookups.servers, spec.name)
        subnet = ask("list networks", lookups.subnet, spec)
        external = router = groups = balancer = access = None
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
        going = [held for name, held in past.resources.items() if name.split("/")[0] == "credential" and name != kept]
        take(ask("check the add-ons' old login", integration.check_retirement, going))
        if integration.wanted(spec):
            access = ask("check the add-ons' login", integration.access, spec, kept in past.resources)
        quotas = [ask("read Neutron's quota", lookups.network_quota), ask("read Nova's quota", lookups.compute_quota)]

        wishes = plan.unsettled(spec, past, live.result())
        keys = {wish.image: _image_key(spec, wish) for wish in reversed(wishes)}
        images = {image: ask("look up images", lookups.image, key, image) for image, key in keys.items()}
        flavors = ask("list flavors", lookups.flavors) if wishes else None
        zones = ask("list zones", lookups.zones) if any(wish.zones for wish in wishes) else None
        volume_types = None
        if on_volumes := [wish for wish in wishes if wish.volume_size]:
            if lookups.VOLUME_SERVICES & set(services):
                volume_types = ask("list volume types", lookups.volume_types)
                quotas.append(ask("read Cinder's quota", lookups.volume_quota))
            else:
                self._problems.append(f"{on_volumes[0].key}.boot_volume: this region has no Cinder; remove it")

        return Facts(
            str(self._cloud.current_project_id),
            self._cloud.config.get_region_name() or "",
            self._site(spec, past, services, subnet, external, router),
            live.result(),
            {name: found for name, asked in images.items() if (found := take(asked))},
            take(flavors),
            take(zones),
            take(volume_types),
            take(groups),
            take(balancer),
            self._quotas(quotas),
            access=take(access),
            problems=self._problems,
        )

    def _site(
        self,
        spec: Spec,
        past: Past,
        services: dict[str, str],
        subnet: Future[networks.Site],
        external: Future[networks.Network] | None,
        router: Future[networks.Router] | None,
    ) -> networks.Site | None:
        known = len(self._problems)
        site, found_external, found_router = self._take(subnet), self._take(external), self._take(router)
        complete = len(self._problems) == known
        if site and not past.has_ports:  # Later the ranges cannot change, so a refusal would help nobody.
            self._problems += networks.overlaps(spec, site, lookups.addresses(services))
        if not (site and complete):
            return None
        site = replace(site, external=found_external, router=found_router)
        attached = self._take(self.ask("list routers", lookups.routers_on, site.subnet)) if site.subnet else None
        self._problems += networks.unreachable(spec, site, attached)
        return site

    def _quotas(self, asked: Sequence[Future[dict[str, Quota]]]) -> dict[str, Quota]:
        """Some clouds hide them, and that is no reason to refuse."""
        found: dict[str, Quota] = {}
        for each in asked:
            try:
                found |= each.result()
            except Failure as failure:
                self.warnings.append(f"{failure}; it is not checked")
        return found


def _image_key(spec: Spec, wish: Wish) -> str:
    return "openstack.image" if spec.openstack and wish.image == spec.openstack.image else f"{wish.key}.image"
