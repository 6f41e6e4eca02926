#!/bin/sh
# Joins Open vSwitch to OVN and makes the external network's bridge, on the userspace datapath: no kernel module.
set -eu
host=$1 address=$2 gateway=$3

ovs-vsctl set open . "external_ids:system-id=$host" "external_ids:hostname=$host" \
    external_ids:ovn-remote=unix:/run/ovn/ovnsb_db.sock external_ids:ovn-remote-probe-interval=0 \
    external_ids:ovn-encap-type=geneve "external_ids:ovn-encap-ip=$address" \
    external_ids:ovn-bridge-datapath-type=netdev external_ids:ovn-bridge-mappings=public:br-ex \
    external_ids:ovn-cms-options=enable-chassis-as-gw
ovs-vsctl add-br br-ex -- set bridge br-ex datapath_type=netdev
ip address add "$gateway" dev br-ex
ip link set br-ex up
