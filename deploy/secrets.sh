#!/bin/sh
# Completes usher.yaml: makes the Redis password and the webhook's certificate where they are missing, and has
# the API server trust that certificate. Safe to run again. Needs openssl; any arguments go to kubectl.
set -eu

namespace=usher-system
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
set -- "$@" --namespace "$namespace"

found=$(kubectl "$@" get secret usher-redis --ignore-not-found --output name)
if [ -z "$found" ]; then
  password=$(openssl rand -hex 24)
  printf 'password=%s\nurl=redis://:%s@usher-redis.%s.svc:6379\n' "$password" "$password" "$namespace" >"$folder/redis"
  kubectl "$@" create secret generic usher-redis --from-env-file "$folder/redis"
fi

found=$(kubectl "$@" get secret usher-webhook-tls --ignore-not-found --output name)
if [ -z "$found" ]; then
  cat >"$folder/config" <<END
[req]
prompt = no
distinguished_name = name
x509_extensions = extensions
[name]
CN = usher-webhook
[extensions]
subjectAltName = DNS:usher-webhook.$namespace.svc
basicConstraints = critical, CA:FALSE
extendedKeyUsage = serverAuth
END
  # openssl draws its progress on standard error.
  openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -config "$folder/config" \
    -keyout "$folder/tls.key" -out "$folder/tls.crt" 2>"$folder/said" || { cat "$folder/said" >&2; exit 1; }
  kubectl "$@" create secret generic usher-webhook-tls --type kubernetes.io/tls \
    --from-file "$folder/tls.crt" --from-file "$folder/tls.key" --from-file "ca.crt=$folder/tls.crt"
fi

authority=$(kubectl "$@" get secret usher-webhook-tls --output 'jsonpath={.data.ca\.crt}')
for kind in mutatingwebhookconfiguration validatingwebhookconfiguration; do
  names=$(kubectl "$@" get "$kind" 00-usher --output 'jsonpath={.webhooks[*].name}')
  for name in $names; do
    kubectl "$@" patch "$kind" 00-usher \
      --patch "{\"webhooks\": [{\"name\": \"$name\", \"clientConfig\": {\"caBundle\": \"$authority\"}}]}"
  done
done
