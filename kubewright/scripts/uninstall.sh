#!/bin/sh
# Removes kubewright from a host, if the host is this node of this cluster and, given a disk id, has not been installed since.
# Usage: uninstall.sh CLUSTER_ID NAME [DISK_ID]
set -eu
state=/var/lib/kubewright
agent=/opt/kubewright/bin/kubewright-agent
disk_id=${3:-}

[ "$(cat $state/owner $state/name 2>/dev/null)" = "$(printf '%s\n%s' "$1" "$2")" ] || exit 0
if [ -n "$disk_id" ] && [ -e $state/mark ] && [ "$(cat $state/mark)" != "$disk_id" ]; then
    echo 'kubewright: kept=yes'
    exit 0
fi
if [ -x $agent ]; then
    # An earlier release's agent removes only what is listed here. All that these folders hold is the node's.
    printf 'missing /var/lib/kubelet/%s\n' pki pods >>$state/found
    $agent uninstall
elif grep -qs / $state/ledger.json; then
    echo "$agent is missing, and only it can remove the cluster's files; copy it from another node" >&2
    exit 1
else
    rm -rf /opt/kubewright $state/staged $state
fi
# Volumes of addons.local_storage are the user's data, so their folder goes only if it is empty.
rmdir /opt/local-path-provisioner 2>/dev/null || true
if [ -e $state ]; then
    echo "$state is still there" >&2
    exit 1
fi
