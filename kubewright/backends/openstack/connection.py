"""Logs in with the credentials that the Pulumi provider will use, and explains the cloud's refusals."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import urllib3
import yaml
from keystoneauth1 import exceptions as keystone
from keystoneauth1.session import Session
from openstack.config.loader import VENDOR_FILES, OpenStackConfig
from openstack.connection import Connection
from openstack.exceptions import SDKException

from kubewright.backends.openstack import lookups
from kubewright.base.errors import Failure
from kubewright.state.records import InProject

REQUEST_SECONDS = 30
#: Under keystoneauth, whose own retries cover neither the login nor the discovery of versions.
RETRY = urllib3.Retry(
    total=6,
    connect=2,
    read=2,
    other=0,
    allowed_methods=None,
    status_forcelist=(429, 502, 503, 504),
    raise_on_status=False,
    backoff_factor=0.25,
    retry_after_max=30,
)
#: Those that Pulumi's provider has.
AUTH_TYPES = ("password", "v3password", "token", "v3token", "v3applicationcredential")


def cloud_name(written: str | None) -> str | None:
    return written or os.environ.get("OS_CLOUD") or None


def connect(cloud: str | None, region: str | None) -> Connection:
    name = cloud_name(cloud)
    source = f"the entry {name!r} of clouds.yaml" if name else "the OS_* variables"
    try:
        config = OpenStackConfig()
        entries = config.cloud_config["clouds"]
        if (name not in entries) if name else not os.environ.get("OS_AUTH_URL"):
            known = sorted(set(entries) - {config.envvar_key, "defaults"})
            cause = f"clouds.yaml has no entry {name!r}" if name else "is not set, nor is OS_CLOUD or OS_AUTH_URL"
            instead = (
                f"{config.config_filename} has: {', '.join(known)}" if known else "no readable clouds.yaml was found"
            )
            raise Failure(f"openstack.cloud: {cause}; {instead}. Name an entry, or source your openrc file")
        entry = name or config.envvar_key
        _refuse_what_the_provider_lacks(entries.get(entry) or {}, source)
        settings = overrides(entries.get(entry) or {}, os.environ, region)
        if "region_name" in settings and "regions" not in entries.get(entry, {}):
            # The SDK would take the entry's default region for its only one.
            entries.get(entry, {}).pop("region_name", None)
        connection = Connection(config=config.get_one(entry, api_timeout=REQUEST_SECONDS, **settings))
        with_retries(connection.session).get_token()
    except keystone.Unauthorized as error:
        raise Failure(
            f"openstack.cloud: the cloud refuses the credentials in {source}: {error}."
            " Check the user, password, domain and project, or whether the token or application credential has expired"
        ) from None
    except (SDKException, keystone.ClientException, OSError, TypeError) as error:
        # The TypeError names a setting that this kind of login does not take.
        raise Failure(
            f"openstack.cloud: cannot log in with {source}: {error}."
            " Check auth_url and your route to it; for a private CA, set `cacert` in clouds.yaml or OS_CACERT"
        ) from None
    if not connection.current_project_id:
        raise Failure(f"openstack.cloud: no project is named in {source}; add project_name or project_id")
    if name and (stray := strays(entries[name], os.environ, token_of(connection))):
        raise Failure(
            f"openstack.cloud: Pulumi's provider would add {' and '.join(stray)} to {source}, and may then work in"
            f" another project than {connection.current_project_id}; run `unset {' '.join(stray)}`"
        )
    return connection


def with_retries(session: Session) -> Session:
    for adapter in session.session.adapters.values():
        adapter.max_retries = RETRY  # type: ignore[attr-defined]
    return session


def _refuse_what_the_provider_lacks(entry: Mapping[str, Any], source: str) -> None:
    if (kind := entry.get("auth_type", "password")) not in AUTH_TYPES:
        raise Failure(
            f"openstack.cloud: Pulumi's provider cannot log in by {kind}, as {source} asks;"
            " run `openstack application credential create kubewright`, and use that credential"
        )
    if profile := entry.get("profile") or entry.get("cloud"):
        file = next((Path(each) for each in VENDOR_FILES if Path(each).is_file()), None)
        if not (file and profile in ((yaml.safe_load(file.read_bytes()) or {}).get("public-clouds") or ())):
            raise Failure(
                f"openstack.cloud: Pulumi's provider does not know the profile {profile!r} of {source};"
                " put the cloud's `auth_url` under `auth` in its place"
            )


def interface_of(cloud: Connection) -> str:
    chosen = cloud.config.get_interface() or "public"
    return (chosen if isinstance(chosen, str) else chosen[0]).removesuffix("URL")


def token_of(cloud: Connection) -> Any:
    auth: Any = cloud.session.auth
    return auth.get_access(cloud.session)


def connect_to_project(recorded: InProject) -> Connection:
    """For a destroy. In another project it would find nothing, and call that done."""
    cloud = connect(recorded.cloud, recorded.region)
    if cloud.current_project_id != recorded.project:
        raise Failure(
            f"these credentials are for the project {cloud.current_project_id}, and the cluster is in"
            f" {recorded.project}; use that project's"
        )
    for service in recorded.unused:
        lookups.pass_over_if_failing(cloud, service)
    return cloud


def overrides(entry: Mapping[str, Any], environment: Mapping[str, str], region: str | None) -> dict[str, Any]:
    """What the provider infers or takes from the environment, and the SDK would not."""
    settings: dict[str, Any] = {}
    given = {key for key, value in {**entry, **(entry.get("auth") or {})}.items() if value}
    if entry.get("auth_type", "password") in ("password", "v3password") and "password" not in given:
        if "application_credential_secret" in given:
            settings["auth_type"] = "v3applicationcredential"
        elif given & {"token", "auth_token"}:
            settings["auth_type"] = "v3token"
        else:
            raise Failure(
                "openstack.cloud: the credentials have no password, token or application credential;"
                " add one to clouds.yaml or secure.yaml, or to the OS_* variables if you use those"
            )
    if region := region or environment.get("OS_REGION_NAME"):
        settings["region_name"] = region
    if interface := environment.get("OS_ENDPOINT_TYPE"):
        settings["interface"] = interface.removesuffix("URL")
    if authority := environment.get("OS_CACERT"):
        settings["cacert"] = authority
    if environment.get("OS_INSECURE", "").lower() in ("1", "true"):
        settings["verify"] = False
    return settings


def strays(entry: Mapping[str, Any], environment: Mapping[str, str], token: Any) -> list[str]:
    """The variables that would lead the provider away from `token`. It alone fills an entry's gaps with them."""
    given = {key for key, value in (entry.get("auth") or {}).items() if value}
    # For each variable: the key that it stands in for, and the only value that does no harm.
    gaps: dict[str, tuple[str, str | None]] = {
        "OS_TOKEN": ("token", None),
        "OS_AUTH_TOKEN": ("token", None),
        "OS_PASSWORD": ("password", None),
    }
    if "application_credential_secret" not in given:  # Such a credential has its project in it.
        gaps |= {f"OS_APPLICATION_CREDENTIAL_{part}": ("", None) for part in ("ID", "NAME", "SECRET")}
        gaps |= dict.fromkeys(("OS_PROJECT_ID", "OS_TENANT_ID"), ("project_id", token.project_id))
        if "project_id" not in given and not (environment.get("OS_PROJECT_ID") or environment.get("OS_TENANT_ID")):
            gaps |= dict.fromkeys(("OS_PROJECT_NAME", "OS_TENANT_NAME"), ("project_name", token.project_name))
            if "project_domain_id" not in given:
                gaps["OS_PROJECT_DOMAIN_ID"] = "", token.project_domain_id
                gaps["OS_DOMAIN_ID"] = "domain_id", token.project_domain_id
                gaps["OS_PROJECT_DOMAIN_NAME"] = "project_domain_name", token.project_domain_name
                if "project_domain_name" not in given:
                    gaps["OS_DOMAIN_NAME"] = "domain_name", token.project_domain_name
    return [
        name
        for name, (key, harmless) in gaps.items()
        if key not in given and (value := environment.get(name)) and value.lower() != (harmless or "").lower()
    ]


@contextmanager
def asking(what: str) -> Iterator[None]:
    """`what` completes "cannot ...". It also works as a decorator."""
    try:
        yield
    except (SDKException, keystone.ClientException) as error:
        raise Failure(f"openstack: cannot {what}: {error}") from None
