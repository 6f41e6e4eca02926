"""The properties whose change would replace or rebuild a resource, and that a refresh can change.

They are those that terraform-provider-openstack 3.4.0 marks as ForceNew. Left out are the ids of parents, which differ
only when the parent is gone, and what the cloud never alters and the cluster file may: a subnet's range, for one.
"""

_PLACE = ["region", "tenantId"]

#: With those that rebuild or resize it. After the network is renamed, a refresh records no `networks` at all.
SERVER = [
    "region",
    "userData",
    "imageId",
    "imageName",
    "personalities",
    "flavorId",
    "flavorName",
    "availabilityZone",
    "availabilityZoneHints",
    "hypervisorHostname",
    "blockDevices",
    "networks",
    "networkMode",
    "configDrive",
    "keyPair",
    "schedulerHints",
]
SERVER_GROUP = ["region", "name", "policies", "rules"]
NETWORK = [*_PLACE, "availabilityZoneHints", "transparentVlan"]
#: A subnet can be taken into a subnet pool.
SUBNET = [*_PLACE, "prefixLength", "subnetpoolId", "ipv6AddressMode", "ipv6RaMode"]
ROUTER = [*_PLACE, "availabilityZoneHints", "distributed"]
ROUTER_INTERFACE = ["region", "portId"]
#: With its address, which is chosen once.
PORT = [*_PLACE, "macAddress", "deviceOwner", "deviceId", "fixedIps"]
#: `pool` is the external network's name, and `valueSpecs` has its id.
FLOATING_IP = [*_PLACE, "pool", "valueSpecs", "address", "dnsName", "dnsDomain"]
SECURITY_GROUP = _PLACE
RULE = [*_PLACE, "protocol", "portRangeMin", "portRangeMax", "remoteIpPrefix", "remoteAddressGroupId"]
BALANCER = [*_PLACE, "vipNetworkId", "vipPortId", "vipAddress"]
#: By their keys under `openstack.octavia`. Octavia may answer with a default or an alias, so only the file counts.
BALANCER_SETTINGS = {"provider": "loadbalancerProvider", "flavor": "flavorId", "availability_zone": "availabilityZone"}
#: A listener, pool, member or monitor.
BALANCER_PART = _PLACE
#: Keystone adds the roles that these imply, and operators hold different ones.
CREDENTIAL = ["region", "roles", "accessRules", "expiresAt"]
