#!/bin/sh
# Assembles the lab's root and moves into it. Runs as PID 1 of new PID, mount, UTS and IPC namespaces.
set -eu
umask 022
if [ $$ != 1 ]; then
    echo "enter.sh runs only as PID 1 of the lab; use: python -m tests.lab up" >&2
    exit 2
fi
state=$1 image=$2 logs=$3 kubewright=$4 code=$5 mode=$6
shift 6 # The rest are the servers' images, each NAME=DIRECTORY.

bind() {
    mkdir -p "root$3"
    mount --bind -o "$1" "$2" "root$3"
}

mount --make-rprivate /
cd "$state"
mkdir lower upper work root
mount --bind -o ro "$image" lower # A fixed name, since mount options cannot hold every path.
mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work root

# A plain directory, since the servers' overlays cannot live on this one.
bind rw shared /lab
bind rw "$logs" /lab/log
bind ro "$kubewright" /opt/lab/kubewright
bind ro "$code" /opt/lab/tests/lab
for named in "$@"; do
    bind ro "${named#*=}" "/lab/images/${named%%=*}"
done

mount -t proc proc root/proc
mount -t sysfs sysfs root/sys
mount --rbind /sys/fs/cgroup root/sys/fs/cgroup
mount -t tmpfs -o mode=755 run root/run

# A /dev of its own, so that nothing in the lab can change the host's.
mount -t tmpfs -o mode=755 dev root/dev
mkdir root/dev/net root/dev/pts root/dev/shm
for device in null:1:3 zero:1:5 full:1:7 random:1:8 urandom:1:9 tty:5:0 net/tun:10:200; do
    numbers=${device#*:}
    mknod -m 666 "root/dev/${device%%:*}" c "${numbers%:*}" "${numbers#*:}"
done
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts root/dev/pts
mount -t tmpfs shm root/dev/shm
ln -s pts/ptmx root/dev/ptmx
ln -s /proc/self/fd root/dev/fd
ln -s fd/0 root/dev/stdin
ln -s fd/1 root/dev/stdout
ln -s fd/2 root/dev/stderr

# Not chroot: nspawn needs a root that is the root of its mount namespace.
cd root
mkdir .host
pivot_root . .host
cd /
hash -r
umount --lazy /.host
mount --make-rshared /

# bash stays as PID 1 to reap orphans. When the supervisor ends, so does the whole lab.
# shellcheck disable=SC2016
exec env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 PYTHONPATH=/opt/lab PYTHONWARNINGS=ignore \
    bash -c 'python3 -u -m tests.lab.inside.supervisor "$1"; exit' lab "$mode" </dev/null
