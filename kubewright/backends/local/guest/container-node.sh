#!/bin/sh
# Gives a container what a kubelet expects of a machine, without giving it the host's.
set -eu

if [ ! -e /sys/fs/cgroup/cgroup.controllers ]; then
    for hierarchy in /sys/fs/cgroup/*; do
        [ -L "$hierarchy" ] || mount -o remount,rw,bind "$hierarchy"
    done
fi
mount --make-rshared /

# The kubelet insists on these host-wide values. Plain files stand in, so the host keeps its own.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    key=${setting%=*}
    echo "${setting#*=}" >"/run/sysctl-${key##*/}"
    mount --bind "/run/sysctl-${key##*/}" "/proc/sys/$key"
done

[ -e /dev/kmsg ] || mkfifo /dev/kmsg
sleep infinity <>/dev/kmsg >/dev/null 2>&1 &
