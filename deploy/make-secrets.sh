#!/bin/sh
# Makes tokens, a store's password, a private authority and a broker's certificate, for a trial.
# Usage: make-secrets.sh DIRECTORY DNS_NAME...
set -eu

fail() {
    echo "$1" >&2
    exit 2
}

[ $# -ge 2 ] || fail "usage: $0 DIRECTORY DNS_NAME..."
directory=$1
shift
names=DNS:localhost,IP:127.0.0.1
for name; do
    case $name in "" | *[!A-Za-z0-9.*-]*) fail "not a DNS name: $name" ;; esac
    names=$names,DNS:$name
done
[ ! -e "$directory" ] || fail "$directory exists already"

umask 077
mkdir -p -- "$directory"
cd -- "$directory"
for peer in agent ops block_commands; do
    openssl rand -hex 32 >"$peer.token"
done
password=$(openssl rand -hex 32)
echo "$password" >store.password
echo "postgresql://hookgate:$password@store/hookgate" >store.url
certify() {
    openssl req -x509 -days 365 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 "$@"
}
certify -subj "/CN=hookgate authority" -keyout ca.key -out ca.pem
certify -subj /CN=hookgate -keyout broker.key -out broker.pem -CA ca.pem -CAkey ca.key \
    -addext basicConstraints=CA:FALSE -addext "subjectAltName=$names"
# Containers read these as another user. The directory keeps this machine's users out.
chmod 644 ./*.token ./*.pem broker.key store.password store.url
