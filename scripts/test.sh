#!/usr/bin/env bash
# Installs the test tools, runs the tests, and lists those that were skipped for a missing tool.
# Arguments replace "./..." on the go test line.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/tools.sh >/dev/null
# Tests build cmd/sluice in a namespace that has no network.
go mod download

SLUICE_TEST_SKIPS=$(mktemp)
export SLUICE_TEST_SKIPS
trap 'rm -f "$SLUICE_TEST_SKIPS"' EXIT

# -count 1 disables Go's test cache, which does not track the tools or the binary that tests build.
status=0
go test -count 1 -p 2 -timeout 40m "${@:-./...}" || status=$?

if [[ -s $SLUICE_TEST_SKIPS ]]; then
  echo
  echo "Skipped (see docs/testing.md):"
  sort -u "$SLUICE_TEST_SKIPS" | sed 's/^/  /'
fi
exit "$status"
