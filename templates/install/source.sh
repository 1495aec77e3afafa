sluice_bin=$(mktemp -d "${RUNNER_TEMP:-${TMPDIR:-/tmp}}/sluice.XXXXXX")
git init -q "$sluice_bin/src"
git -C "$sluice_bin/src" fetch -q --depth 1 -- "$sluice_source" "$sluice_ref"
git -C "$sluice_bin/src" checkout -q --detach "$sluice_ref"
CGO_ENABLED=0 GOTOOLCHAIN=auto go build -C "$sluice_bin/src" -trimpath -o ../sluice ./cmd/sluice
