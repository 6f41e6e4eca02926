#!/bin/sh
# Puts the agent in place, and makes it the one that steps run. A shared file has had its hash checked already.
# Units name their agent by its version, so they keep theirs until the node's turn.
# Usage: install-agent.sh PATH SHA256 <kubewright-agent.gz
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
    gzip -d >"$agent.part" || [ $? -le 2 ] # What it could not unpack fails the next check.
    if [ "$(sha256sum <"$agent.part")" != "$sha256  -" ]; then
        rm -f "$agent.part"
        echo "$agent arrived damaged" >&2
        exit 65
    fi
    chmod 755 "$agent.part"
    sync "$agent.part"
fi
mv -f "$agent.part" "$agent"
# With no arguments it prints its usage. One that cannot even do that must not take the working one's place.
said=$("$agent" 2>&1 </dev/null) || true
case $said in
"usage: kubewright-agent "*) ;;
*)
    echo "$agent does not run on this machine, and was not put to use: $said" >&2
    exit 1
    ;;
esac
ln -sfn "$agent" /opt/kubewright/bin/.agent.part
mv -fT /opt/kubewright/bin/.agent.part /opt/kubewright/bin/kubewright-agent
