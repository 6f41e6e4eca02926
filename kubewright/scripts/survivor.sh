#!/bin/sh
# Copies a member's own data, with or without quorum. It is no part of the agent, which only a healthy cluster updates.
# Usage: survivor.sh FILE
set -eu
export LC_ALL=C PATH=/usr/sbin:/usr/bin:/sbin:/bin:/opt/kubewright/bin
umask 077
file=$1 database=/var/lib/etcd/member/snap/db pki=/etc/kubernetes/pki/etcd

ctl() { etcdctl --cacert=$pki/ca.crt --cert=$pki/server.crt --key=$pki/server.key --endpoints=https://127.0.0.1:2379 "$@"; }

[ -e $database ] || exit 0
mkdir -p "$(dirname "$file")"
if ! { ctl --command-timeout=3s endpoint status && ctl snapshot save "$file"; } >&2; then
    # etcd is stopped, or has restarted without quorum and so serves nobody. Either way it writes nothing.
    cp $database "$file"
    [ "$(sha256sum <$database)" = "$(sha256sum <"$file")" ] || { echo "$database changed while it was copied" >&2 && exit 1; }
elif ctl --command-timeout=3s get health >&2; then
    echo "kubewright: quorum=yes"
fi
status=$(etcdutl snapshot status --write-out=json "$file")
echo "kubewright: status=$status"
