# yaml-language-server: $schema=../cluster.schema.json
# A cluster with no route out. Write its bundle on a machine that has one:
#   kubewright bundle config/vault.yaml -o config/vault.bundle
name: vault
kubernetes:
  version: "1.37.2"
network:
  dns_servers: [172.16.0.53]
  time_servers: [172.16.0.123]
openstack:
  cloud: private
  network: servers
  subnet: servers-v4
  image: debian-13
  access: routed
  api_endpoint: vip
  ssh_cidrs: [172.16.0.0/16]
  api_cidrs: [172.16.0.0/16]
pools:
  control: {role: control-plane, count: 3, flavor: m1.medium}
  workers: {role: worker, count: 3, flavor: m1.large}
artifacts:
  bundle: vault.bundle
  # mirror: https://files.example.org/upstream
  images:
    - registry.example.org/platform/node-agent:1.4
registries:
  docker.io:
    mirrors: ["https://registry.example.org/v2/docker-hub"]
    username: puller
    password_env: REGISTRY_PASSWORD
  registry.example.org:
    username: puller
    password_env: REGISTRY_PASSWORD
# trusted_cas: [company-ca.pem]
proxy:
  https: http://proxy.example.org:3128
  no_proxy: [.example.org]
