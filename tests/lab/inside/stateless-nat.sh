#!/bin/sh
# A packet from a server to a floating IP of its own router overruns the userspace datapath's recirculation limit.
# Stateless one-to-one NAT stays under it, and Neutron has no option for that.
while sleep 0.5; do
    for rule in $(ovn-nbctl --bare --columns=_uuid find nat type=dnat_and_snat 'options:stateless{!=}true'); do
        ovn-nbctl --if-exists set nat "$rule" options:stateless=true
    done
done
