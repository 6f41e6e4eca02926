# yaml-language-server: $schema=../cluster.schema.json
# A highly available cluster in an OpenStack project. Copy it to config/<stack>.yaml.
name: prod
kubernetes:
  version: "1.37.2"
  api_server_flags:
    audit-log-maxage: 90
network:
  nodes: 10.0.0.0/24
  dns_servers: [192.0.2.53]
  time_servers: [ntp.example.org]
api:
  dns_name: k8s.example.org
openstack:
  cloud: mycloud # An entry of clouds.yaml.
  external_network: public
  image: debian-13
  api_endpoint: octavia
  access: bastion
  ssh_cidrs: [198.51.100.0/24]
  api_cidrs: [198.51.100.0/24]
addons:
  gateway: true
pools:
  control:
    role: control-plane
    count: 3
    flavor: m1.medium
    zones: [az1, az2, az3]
    boot_volume: {size: 40, type: ssd}
  workers:
    role: worker
    nodes: [a, b, c] # Named, so that any one can be removed.
    flavor: m1.large
    labels:
      example.org/team: shop
    security_rules:
      - {protocol: tcp, ports: 30000-32767, cidr: 198.51.100.0/24}
  batch:
    role: worker
    count: 2
    flavor: m1.xlarge
    taints: ["dedicated=batch:NoSchedule"]
    kubelet:
      maxPods: 50
