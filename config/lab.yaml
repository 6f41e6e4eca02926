# yaml-language-server: $schema=cluster.schema.json
# A cluster in the OpenStack cloud that `make lab` starts.
kubernetes:
  version: "1.37.2"
openstack:
  cloud: lab
  external_network: public
  image: debian-13
  access: bastion
  api_endpoint: octavia
  octavia:
    provider: ovn
pools:
  control: {role: control-plane, count: 3, flavor: m1.medium}
  workers: {role: worker, count: 2, flavor: m1.medium}
