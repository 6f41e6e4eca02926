#!/bin/sh
# Pulumi, with defaults for whatever the user has not set up. `make setup` installs this as .venv/bin/pulumi.
set -eu
toolchain=@TOOLCHAIN@
offline=@OFFLINE@
venv_bin=@VENV_BIN@

if [ ! -x "$toolchain/bin/pulumi" ]; then
    echo "Pulumi is gone from $toolchain. Run 'make setup'." >&2
    exit 127
fi

home=${KUBEWRIGHT_HOME:-$HOME/.kubewright}
case $home in
/*) ;;
*) home=$PWD/$home ;;
esac

# Plugins stay in the toolchain's own PULUMI_HOME; a login stays in the user's.
logins=${PULUMI_CREDENTIALS_PATH:-${PULUMI_HOME:-$HOME/.pulumi}}
export PULUMI_HOME="$toolchain/home"
if [ "${1-}" = login ] || [ "${1-}" = logout ] || [ -n "${PULUMI_ACCESS_TOKEN-}" ] ||
    grep -Eqs '"current": *"[^"]|pulumiSecureStore' "$logins/credentials.json"; then
    export PULUMI_CREDENTIALS_PATH="$logins"
elif [ -z "${PULUMI_BACKEND_URL-}" ] && ! grep -qs '^backend:' Pulumi.yaml; then
    (umask 077 && mkdir -p "$home/state")
    # Metadata goes to a second file, and a run that is killed while writing it leaves the state unreadable.
    export PULUMI_BACKEND_URL="file://$home/state?metadata=skip"
fi

# An empty PULUMI_CONFIG_PASSPHRASE is a passphrase too.
if [ -z "${PULUMI_CONFIG_PASSPHRASE+set}${PULUMI_CONFIG_PASSPHRASE_FILE-}" ]; then
    export PULUMI_CONFIG_PASSPHRASE_FILE="$home/passphrase"
    if [ ! -e "$home/passphrase" ]; then
        (umask 077 && mkdir -p "$home")
        draft=$(mktemp "$home/.passphrase.XXXXXX")
        "$venv_bin/python" -I -c 'import secrets; print(secrets.token_urlsafe(32))' >"$draft"
        # Unlike mv, ln lets the first of two racing runs win.
        ln "$draft" "$home/passphrase" 2>/dev/null || [ -s "$home/passphrase" ]
        rm "$draft"
    fi
fi

export PULUMI_SKIP_UPDATE_CHECK="${PULUMI_SKIP_UPDATE_CHECK:-true}"
# A command that waits for a machine holds a slot, and Pulumi's own default is four for each core.
export PULUMI_PARALLEL="${PULUMI_PARALLEL:-32}"
# A preview writes no checkpoint, yet the engine would build one twice for each step and throw it away.
for word; do
    case $word in
    --non-interactive | --*=*) continue ;;
    preview) export PULUMI_SKIP_CHECKPOINTS="${PULUMI_SKIP_CHECKPOINTS:-true}" ;;
    esac
    break
done
if [ "$offline" = true ]; then
    export PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true
fi
case :$PATH: in
*:"$venv_bin":*) ;;
*) PATH=$venv_bin:$PATH ;;
esac
exec "$toolchain/bin/pulumi" "$@"
