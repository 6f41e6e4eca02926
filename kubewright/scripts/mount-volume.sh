#!/bin/sh
# Puts a program's folder in /var/lib on a volume, without which the program does not start. Only a blank one is formatted.
# Usage: mount-volume.sh VOLUME_ID PROGRAM
set -eu
export LC_ALL=C PATH=/usr/sbin:/usr/bin:/sbin:/bin
umask 022
volume=$1 program=$2
folder=/var/lib/$program unit=var-lib-$program.mount

fail() { echo "$1" >&2 && exit 1; }
# A disk's serial number is the volume's id, or the start of it.
serial=$(printf %.20s "$volume")
tries=0
until disk=$(find /dev/disk/by-id -name "*$serial*" ! -name '*-part*' 2>/dev/null | sort | head -n 1) && [ -n "$disk" ]; do
    [ $((tries += 1)) -lt 60 ] || fail "no disk in /dev/disk/by-id is named after the volume $volume; remove the pool's volumes"
    sleep 1
done

status=0
blkid --probe "$disk" >/dev/null || status=$?
if [ $status = 2 ]; then
    command -v mkfs.ext4 >/dev/null || fail "the image has no mkfs.ext4; use one with e2fsprogs"
    mkfs.ext4 -q -L "$program" "$disk"
fi
[ "$(blkid --probe --match-tag LABEL --output value "$disk")" = "$program" ] ||
    fail "the volume $volume holds other data, and was left untouched; replace this node"

cat >"/etc/systemd/system/$unit" <<END
[Unit]
Description=The volume of $program, mounted by kubewright
Before=$program.service

[Mount]
What=$disk
Where=$folder
Type=ext4

[Install]
RequiredBy=$program.service
END
sync "/etc/systemd/system/$unit"
systemctl daemon-reload
systemctl enable --quiet "$unit"
# The image may have mounted something else there.
mounted() { [ "$(blkid --probe --match-tag LABEL --output value "$(findmnt --noheadings --output SOURCE "$folder" | tail -n 1)" 2>/dev/null)" = "$program" ]; }
mounted || systemctl restart "$unit"
mounted || fail "the volume is not mounted at $folder; see: journalctl --unit $unit"
if command -v restorecon >/dev/null; then restorecon "$folder"; fi
