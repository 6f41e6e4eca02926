#!/bin/sh
# A private CA, and a certificate from it for Keystone's TLS port.
set -eu
folder=$1 address=$2

issue() {
    name=$1
    shift
    openssl req -x509 -days 365 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
        -subj "/CN=lab $name" -keyout "$name.key" -out "$name.crt" "$@"
}

mkdir -p "$folder"
cd "$folder"
issue ca -addext keyUsage=critical,keyCertSign
issue server -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext "subjectAltName=IP:$address"
