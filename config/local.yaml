# yaml-language-server: $schema=cluster.schema.json
# Five containers on this machine. Every key is described in docs/cluster-file.md.
kubernetes:
  version: "1.37.2"
local: {}
pools:
  control: {role: control-plane, count: 3}
  workers: {role: worker, count: 2}
