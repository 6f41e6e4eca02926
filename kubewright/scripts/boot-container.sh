#!/bin/sh
# Boots one machine, and again whenever it reboots. Runs as PID 1 of namespaces of its own.
set -eu
directory=$1 image=$2 name=$3 uuid=$4

mount -t tmpfs run /run
mkdir /run/image /run/machine /run/shared
# Fixed names, since mount options cannot hold every path.
mount --bind "$image" /run/image
mount --bind "$directory" /run/machine
if [ -d "$directory/../shared" ]; then mount --bind "$directory/../shared" /run/shared; fi
cd /run/machine
mount -t overlay overlay -o lowerdir=/run/image,upperdir=upper,workdir=work root

[ -e /sys/fs/cgroup/cgroup.controllers ] || export SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=0
export SYSTEMD_NSPAWN_API_VFS_WRITABLE=network

# The network namespace outlives a boot. A real machine would forget all this.
forget_network() {
    for link in $(ip -o link show | sed -E 's/^[0-9]+: ([^:@]+).*/\1/'); do
        case $link in
        lo) ;;
        eth*) ip address flush dev "$link" ;;
        *) ip link delete "$link" 2>/dev/null || true ;;
        esac
    done
    if command -v nft >/dev/null; then nft flush ruleset; fi
    echo 0 >/proc/sys/net/ipv4/ip_forward
}

while :; do
    rm -f signals/reboot
    forget_network
    # Overlays do not nest, hence plain directories for containerd and the kubelet.
    systemd-nspawn --quiet --boot --directory=root --machine="$name" --uuid="$uuid" \
        --register=no --keep-unit --console=read-only --resolv-conf=off --timezone=off --link-journal=no \
        --network-namespace-path=/proc/1/ns/net \
        --capability=all --drop-capability=CAP_SYS_BOOT,CAP_SYS_TIME,CAP_SYS_MODULE,CAP_SYS_RAWIO \
        --system-call-filter='@keyring bpf' \
        --bind-ro=/run/machine/config-drive:/config-drive \
        --bind-ro=/run/shared:/run/kubewright-shared \
        --bind=/run/machine/containerd:/var/lib/containerd \
        --bind=/run/machine/kubelet:/var/lib/kubelet \
        --bind=/run/machine/signals:/run/container-signals || true
    [ -e signals/reboot ] || exit 0
done
