version: "2"

run:
  timeout: 20m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - godox
    - lll
    - misspell
    - nilerr
    - nolintlint
    - predeclared
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    lll:
      line-length: 120
      tab-width: 4
    gocritic:
      enabled-checks: [initClause, ruleguard]
      settings:
        ruleguard:
          rules: ${base-path}/scripts/lint_rules.go
          failOn: all
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: \.UpdateLifecycle$
          msg: only internal/executor writes pending, started and finished records
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point one way: cmd -> generate, action, ops -> internal -> ops/result -> forge, templates, ops/spec.
    depguard:
      rules:
        base:
          files: ["${base-path}/forge/**", "${base-path}/templates/**", "${base-path}/ops/spec/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice-ci/sluice/forge
            - github.com/sluice-ci/sluice/ops/spec
            - github.com/sluice-ci/sluice/templates
            - github.com/sluice-ci/sluice/internal/textutil
            - github.com/sluice-ci/sluice/internal/yamlin
          deny:
            - pkg: github.com/sluice-ci/sluice
              desc: forge, templates and ops/spec import only each other
        internal:
          files: ["${base-path}/internal/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice-ci/sluice/ops/result
            - github.com/sluice-ci/sluice/ops/spec
          deny:
            - pkg: github.com/sluice-ci/sluice/action
              desc: internal packages sit below action
            - pkg: github.com/sluice-ci/sluice/generate
              desc: internal packages sit below generate
            - pkg: github.com/sluice-ci/sluice/ops
              desc: internal packages sit below ops
        executor:
          files: ["${base-path}/internal/executor/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice-ci/sluice/internal/changeset
            - github.com/sluice-ci/sluice/internal/gate
            - github.com/sluice-ci/sluice/internal/git
            - github.com/sluice-ci/sluice/internal/ledger
            - github.com/sluice-ci/sluice/internal/recovery
            - github.com/sluice-ci/sluice/internal/textutil
          deny:
            - pkg: github.com/sluice-ci/sluice/internal
              desc: the executor reaches engines, git and forges only through its interfaces
        report:
          files: ["${base-path}/internal/report/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice-ci/sluice/internal/changeset
            - github.com/sluice-ci/sluice/internal/git
            - github.com/sluice-ci/sluice/internal/mermaid
            - github.com/sluice-ci/sluice/internal/redact
            - github.com/sluice-ci/sluice/internal/textutil
          deny:
            - pkg: github.com/sluice-ci/sluice/internal
              desc: report renders ops/result, and knows nothing of how a result is made
        decisions:
          files: ["${base-path}/internal/gate/*.go", "${base-path}/internal/ledger/**", "${base-path}/internal/roots/**", "${base-path}/internal/engine/**", "${base-path}/internal/changeset/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/sluice-ci/sluice/internal/checkout, desc: belongs to a higher layer}
            - {pkg: github.com/sluice-ci/sluice/internal/executor, desc: belongs to a higher layer}
            - {pkg: github.com/sluice-ci/sluice/internal/operation, desc: belongs to a higher layer}
            - {pkg: github.com/sluice-ci/sluice/internal/publish, desc: belongs to a higher layer}
            - {pkg: github.com/sluice-ci/sluice/internal/report, desc: belongs to a higher layer}
            - {pkg: github.com/sluice-ci/sluice/internal/runner, desc: belongs to a higher layer}
        runner:
          files: ["${base-path}/internal/runner/**", "${base-path}/internal/checkout/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/sluice-ci/sluice/internal/executor, desc: belongs to a higher layer}
            - {pkg: github.com/sluice-ci/sluice/internal/operation, desc: belongs to a higher layer}
            - {pkg: github.com/sluice-ci/sluice/internal/publish, desc: belongs to a higher layer}
            - {pkg: github.com/sluice-ci/sluice/internal/status, desc: belongs to a higher layer}
        commands:
          files: ["$all", "!${base-path}/cmd/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/sluice-ci/sluice/cmd
              desc: nothing imports the command
            - pkg: github.com/spf13/cobra
              desc: only the command knows about flags
        binary:
          files: ["$all", "!$test", "!**/internal/testutil/**", "!${base-path}/bench/**"]
          list-mode: lax
          deny:
            - {pkg: testing, desc: for tests only}
            - {pkg: net/http/httptest, desc: for tests only}
            - {pkg: github.com/sluice-ci/sluice/internal/testutil, desc: for tests only}
            - {pkg: github.com/chromedp, desc: for tests only}
            - {pkg: github.com/google/go-cmp, desc: for tests only}
            - {pkg: github.com/invopop/jsonschema, desc: for tests only}
            - {pkg: github.com/rogpeppe/go-internal, desc: for tests only}
            - {pkg: github.com/santhosh-tekuri/jsonschema, desc: for tests only}
            - {pkg: pgregory.net/rapid, desc: for tests only}
  exclusions:
    presets:
      - std-error-handling
    rules:
      # A test helper's parameter documents the case, even when every caller agrees.
      - path: _test\.go
        linters: [unparam]
      - path: (^|/)internal/(executor|ledger)/|_test\.go
        linters: [forbidigo]
      # A recovery file is also encrypted to the signers' SSH keys, so post-quantum keys alone would add nothing.
      - text: "SA1019: filippo.io/age.* not post-quantum"
        linters: [staticcheck]

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/sluice-ci/sluice]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
