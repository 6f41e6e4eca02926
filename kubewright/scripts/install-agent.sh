#!/bin/sh
# Puts the agent in place, and makes it the one that steps run. A shared file has had its hash checked already.
# Usage: install-agent.sh PATH SHA256 <kubewright-agent
#        install-agent.sh PATH SHA256 SHARED_FILE
set -eu
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
umask 022
agent=$1 sha256=$2 shared=${3:-}

mkdir -p "$(dirname "$agent")" /opt/kubewright/bin
rm -f "$agent.part"
if [ -n "$shared" ]; then
    ln -s "$shared" "$agent.part"
else
    cat >"$agent.part"
    if [ "$(sha256sum <"$agent.part")" != "$sha256  -" ]; then
        rm -f "$agent.part"
        echo "$agent arrived damaged" >&2
        exit 65
    fi
    chmod 755 "$agent.part"
    sync "$agent.part"
fi
mv -f "$agent.part" "$agent"
ln -sfn "$agent" /opt/kubewright/bin/.agent.part
mv -fT /opt/kubewright/bin/.agent.part /opt/kubewright/bin/kubewright-agent
