"""`init`'s flags."""

from dataclasses import dataclass

from kubewright.spec.openstack_keys import ImageFormat


@dataclass(frozen=True)
class Answers:
    """None stands for a flag that was not given."""

    controllers: str | None = None
    workers: int | None = None
    cloud: str | None = None
    region: str | None = None
    image: str | None = None
    image_format: ImageFormat | None = None
    login_user: str | None = None
    flavor: str | None = None
    external_network: str | None = None
    api_endpoint: str | None = None
    access: str | None = None
    controller_hosts: str | None = None
    worker_hosts: str | None = None
    user: str | None = None
    vip: str | None = None
    load_balancer: str | None = None
