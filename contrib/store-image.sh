#!/bin/sh
# Builds a container image of `treehaul serve` that holds nothing but the binary.
# Usage, on Linux in a clone after `make`: contrib/store-image.sh REF [flags of treehaul image]
set -eu
[ $# -ge 1 ] || { echo "usage: $0 REF [flags of treehaul image]" >&2; exit 2; }
treehaul=${TREEHAUL:-$(dirname "$0")/../bin/treehaul}

tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
install -m 755 "$treehaul" "$tree/treehaul"

# HTTPS to S3 or PostgreSQL needs the certificate authorities.
authorities=/etc/ssl/certs/ca-certificates.crt
if [ -f "$authorities" ]; then
	install -m 644 "$authorities" "$tree/authorities.pem"
	set -- "$@" --env SSL_CERT_FILE=/app/authorities.pem
fi

"$treehaul" image "$tree" "$@" --entrypoint ./treehaul --arg serve --port 8080 \
	--env TREEHAUL_DATA=/data --env TREEHAUL_LISTEN=:8080
