#!/bin/sh
# Makes a host this cluster's. Given a login key, also installs the permanent keys in place of the user data's.
# Usage: claim.sh CLUSTER_ID NAME [USER LOGIN_KEY]
set -eu
export LC_ALL=C PATH=/usr/sbin:/usr/bin:/sbin:/bin
umask 022
cluster_id=$1 name=$2 user=${3:-} login_key=${4:-}
state=/var/lib/kubewright

say() { printf 'kubewright: %s=%s\n' "$1" "$2"; }
# Writes stdin to a file, whole or not at all, and reads it back.
put() {
    text=$(cat)
    printf '%s\n' "$text" >"$1.part"
    sync "$1.part"
    mv -f "$1.part" "$1"
    [ "$(cat "$1")" = "$text" ] || { echo "$1 did not keep what was written" >&2 && exit 1; }
}

# What is here now, so that a destroy takes away only what came later.
survey() {
    for folder in /run/containerd /var/lib/kubelet /var/lib/containerd /var/lib/etcd /var/lib/cni /opt/cni /opt/containerd \
        /run/cni /etc/cni /etc/kubernetes /var/log/pods /var/log/containers /var/log/kubernetes /usr/libexec/kubernetes /run/nri; do
        if [ ! -e $folder ]; then
            echo "missing $folder"
        elif [ -z "$(find $folder/ -mindepth 1 -maxdepth 1 ! -name lost+found | head -n 1)" ]; then
            echo "empty $folder"
        fi
    done
    for unit in containerd.service kubelet.service etcd.service; do
        if [ "$(systemctl is-enabled $unit 2>/dev/null)" = enabled ]; then echo "enabled $unit"; fi
        if systemctl is-active --quiet $unit; then echo "active $unit"; fi
    done
    for setting in /proc/sys/net/ipv4/ip_forward /proc/sys/fs/inotify/max_user_instances; do
        echo "sysctl $setting $(cat $setting)"
    done
}

mkdir -p $state
chmod 700 $state
[ -e $state/found ] || survey | put $state/found
[ -e $state/mark ] || put $state/mark </proc/sys/kernel/random/uuid
echo "$name" | put $state/name
echo "$cluster_id" | put $state/owner
say disk_id "$(cat $state/mark)"
[ -n "$login_key" ] || exit 0

folder=$(getent passwd "$user" | cut -d : -f 6)/.ssh
for keys in "$folder/authorized_keys" "$folder/authorized_keys.d/kubewright"; do
    if [ -d "$(dirname "$keys")" ] && ! grep -qF "$login_key" "$keys" 2>/dev/null; then
        printf '\n%s # kubewright\n' "$login_key" >>"$keys"
        chown "$user" "$keys"
        chmod 600 "$keys"
    fi
done

# Made here, so that it never leaves the machine. One that came with the image may be on every copy of it.
host_key=/etc/ssh/ssh_host_ed25519_key
if [ ! -e $state/host-key-made ]; then
    rm -f $host_key $host_key.pub
    ssh-keygen -q -t ed25519 -N '' -C '' -f $host_key
    sync $host_key $host_key.pub
    echo yes | put $state/host-key-made
fi
# Every node's connections pass a bastion, and sshd drops handshakes from the tenth on.
if [ -d /etc/ssh/sshd_config.d ]; then
    printf 'MaxStartups 200\nMaxSessions 50\n' | put /etc/ssh/sshd_config.d/10-kubewright.conf
fi
if command -v restorecon >/dev/null; then restorecon -R "$folder" /etc/ssh; fi
for unit in ssh.service sshd.service; do
    if systemctl is-active --quiet $unit; then
        systemctl reload $unit
        break
    fi
done
say host_key "$(cut -d ' ' -f 1,2 $host_key.pub)"
