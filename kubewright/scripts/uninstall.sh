#!/bin/sh
# Removes kubewright from a host, if the host is this node of this cluster.
# Usage: uninstall.sh OWNER NAME
set -eu
state=/var/lib/kubewright
agent=/opt/kubewright/bin/kubewright-agent

[ "$(cat $state/owner $state/name 2>/dev/null)" = "$(printf '%s\n%s' "$1" "$2")" ] || exit 0
if [ -x $agent ]; then
    $agent uninstall
else
    rm -rf /opt/kubewright $state
fi
if [ -e $state ]; then
    echo "$state is still there" >&2
    exit 1
fi
