# yaml-language-server: $schema=../cluster.schema.json
# A cluster on machines that exist. They are reached as your own `ssh` reaches them.
name: rack
kubernetes:
  version: "1.37.2"
ssh:
  user: ops # Needs sudo with no password.
  # key_file: ~/.ssh/id_ed25519
  bastion: jump.example.org
  vip: 192.168.10.10 # A free address on the controllers' link.
pools:
  control:
    role: control-plane
    hosts:
      a: 192.168.10.11
      b: 192.168.10.12
      c: 192.168.10.13
  workers:
    role: worker
    hosts:
      a: 192.168.10.21
      b:
        address: db7.example.org
        port: 2222
        internal_address: 192.168.10.22
    files:
      - path: /etc/sysctl.d/90-search.conf
        content: |
          vm.max_map_count = 262144
    before_join: |
      sysctl --load /etc/sysctl.d/90-search.conf
