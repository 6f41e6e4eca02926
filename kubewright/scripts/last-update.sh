#!/bin/sh
# The record of the last update, on a controller or an etcd member. It is no part of the agent, which may be any release's.
# Usage: last-update.sh CLUSTER_ID read [health|inventory]
#        last-update.sh CLUSTER_ID write <record
set -eu
export LC_ALL=C PATH=/usr/sbin:/usr/bin:/sbin:/bin:/opt/kubewright/bin
umask 077
state=/var/lib/kubewright pki=/etc/kubernetes/pki/etcd
record=$state/last-update.json

say() { printf 'kubewright: %s=%s\n' "$1" "$2"; }
runs() { [ -e "$state/active/$1.json" ]; }
get() { kubectl --kubeconfig=/etc/kubernetes/operator.conf --cache-dir=$state/kubectl --request-timeout=5s get "$@" 2>/dev/null; }

if [ "$(cat $state/owner 2>/dev/null)" != "$1" ]; then
    echo "this machine is no longer a node of the cluster" >&2
    exit 1
fi

if [ "$2" = write ]; then
    cat >$record.part
    sync $record.part
    mv -f $record.part $record
    sync $state
fi
[ ! -e $record ] || say record "$(cat $record)"
say machine "$(cat $state/name) $(cat $state/mark)"

case ${3:-} in
health)
    if runs etcd && ! etcdctl --cacert=$pki/ca.crt --cert=$pki/server.crt --key=$pki/server.key \
        --command-timeout=3s get health >/dev/null 2>&1; then
        say broken etcd
    fi
    if runs control-plane; then
        if nodes=$(get nodes --no-headers); then
            say api yes
            echo "$nodes" | sed -En '/^[^ ]+ +Ready/d; s/^([^ ]+).*/kubewright: not_ready=\1/p'
        else
            say broken api
        fi
    fi
    ;;
inventory)
    if runs control-plane; then
        get configmaps --namespace=kubewright-system --selector=kubewright.io/inventory=node \
            --output='jsonpath={range .items[*]}kubewright: machine={.metadata.name} {.data.mark}{"\n"}{end}' || true
    fi
    ;;
esac
