name: setup-go
description: Uses the Go that runs the tests, with its caches and no network.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        go version
        printf '%s\n' "$FAKE_ACTION_GO" GOPROXY=off GOTOOLCHAIN=local >>"$GITHUB_ENV"
        go env GOPATH | sed 's,$,/bin,' >>"$GITHUB_PATH"
