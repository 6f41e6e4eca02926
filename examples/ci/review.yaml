# Copy to config/review.yaml. It has no `name`, so each cluster is named after its stack, such as `pr-12`.
ttl: 8h
openstack:
  cloud: mycloud
  external_network: public
  image: debian-13
  api_endpoint: direct
pools:
  control: {role: control-plane, count: 1, flavor: m1.medium}
  workers: {role: worker, count: 1, flavor: m1.medium}
