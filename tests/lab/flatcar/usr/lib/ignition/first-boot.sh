#!/bin/sh
# Runs Ignition on the live root, since a container has no initramfs.
set -eu

export IGNITION_CONFIG_FILE=/config-drive/openstack/latest/user_data
for stage in fetch files; do
    PATH=/usr/lib/ignition/bin:$PATH ignition -platform file -root / -stage "$stage" -log-to-stdout
done
touch /var/lib/ignition-done

# systemd started before these files existed. From an initramfs, it would have found them by itself.
if [ -s /etc/hostname ]; then hostname --file /etc/hostname; fi
presets=/etc/systemd/system-preset/20-ignition.preset
if [ -e "$presets" ]; then
    while read -r verb unit instances; do
        for instance in ${instances:-""}; do
            name=$unit
            [ -z "$instance" ] || name=${unit%@*}@$instance.${unit##*.}
            systemctl --root=/ "$verb" "$name" || true # A preset may name a unit that does not exist.
        done
    done <"$presets"
fi
systemctl daemon-reload
systemctl start --no-block multi-user.target
