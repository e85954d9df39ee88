#!/bin/sh
# Runs crd-guard from a clone, which it builds the first time. The GitHub Action and the pre-commit hook start here.
set -e
root=$(dirname "$0")/..
# The build writes this file last.
[ -f "$root/dist/THIRD-PARTY-LICENSES.txt" ] ||
  (cd "$root" && npm ci --include=dev --ignore-scripts --no-audit --no-fund && npm run build) >&2 ||
  exit 2
exec node "$root/dist/crd-guard.js" "$@"
