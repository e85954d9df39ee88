#!/usr/bin/env bash
# argo-cd.sh ARGOCD REDIS NODE PORT: runs Argo CD in a new network namespace, in a folder that has api.sock.
set -euo pipefail
argocd=$1 redis=$2 node=$3 api_port=$4
PATH=$PATH:/usr/sbin ip link set lo up

await_port() { until (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; do sleep 0.2; done; }

"$node" -e '
  const net = require("node:net");
  const { pipeline } = require("node:stream");
  net.createServer({ noDelay: true }, (client) => pipeline(client, net.connect("api.sock"), client, () => {}))
    .listen(Number(process.argv[1]), "127.0.0.1");
' "$api_port" &
"$redis" --bind 127.0.0.1 --save '' --loglevel warning &
await_port 6379
flags=(--redis 127.0.0.1:6379 --loglevel warn)
ARGOCD_BINARY_NAME=argocd-repo-server "$argocd" "${flags[@]}" --address 127.0.0.1 --metrics-address 127.0.0.1 --disable-tls &
await_port 8081
await_port "$api_port"
# Argo CD does not track CRDs, so it notices that one is established only at the next resync.
ARGOCD_BINARY_NAME=argocd-application-controller "$argocd" "${flags[@]}" --namespace argocd \
  --repo-server 127.0.0.1:8081 --repo-server-plaintext --app-resync 3 --app-resync-jitter 0 &
await_port 8082
echo 'Argo CD is up'
wait -n
