#!/bin/sh
# Restores a snapshot into a scratch etcd that opens no port, and reads from it. The member's own etcd is not touched.
# Usage: test-backup.sh SNAPSHOT KEY
set -eu
export LC_ALL=C PATH=/usr/sbin:/usr/bin:/sbin:/bin:/opt/kubewright/bin
umask 077
snapshot=$1 key=$2 scratch=/var/lib/kubewright/scratch-etcd unit=kubewright-scratch-etcd
# For etcd, these are the names of sockets in its working directory.
clients=unix://localhost:1 peers=unix://localhost:2
# The member's own version, whose tools alone are on the PATH.
etcd=$(dirname "$(readlink /opt/kubewright/bin/etcdutl)")/etcd

clean() {
    systemctl stop $unit 2>/dev/null || true
    rm -rf $scratch
}
ctl() { etcdctl --endpoints=$clients --command-timeout=2m "$@"; }

clean
trap clean EXIT
mkdir $scratch
cd $scratch
etcdutl snapshot restore "$snapshot" --data-dir=data --name=scratch --initial-cluster=scratch=$peers \
    --initial-advertise-peer-urls=$peers >&2
# As a unit it ends by itself if this script is killed, and gives way to the real one.
systemd-run --quiet --collect --unit=$unit --service-type=notify --working-directory=$scratch --nice=10 \
    --property=TimeoutStartSec=600 --property=RuntimeMaxSec=600 --property=OOMScoreAdjust=1000 \
    "$etcd" --name=scratch --data-dir=data --listen-client-urls=$clients --advertise-client-urls=$clients \
    --listen-peer-urls=$peers --initial-advertise-peer-urls=$peers || {
    journalctl --no-pager --lines=8 --output=cat --unit=$unit >&2
    exit 1
}
ctl endpoint hashkv >&2 # This reads every key and value.
echo "kubewright: found=$(ctl get "$key" --keys-only | head -n 1)"
