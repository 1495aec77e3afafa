# The golden test generates this configuration as if it were in the directory "cloud/eu west".
binary: terraform
default_branch: trunk
install: {source: "https://git.example.com/tools/sluice.git", ref: 0123456789abcdef0123456789abcdef01234567}
ops:
  preview:
    kind: plan
    trigger: {pull_request: [], schedule: "30 5 * * 1"}
    detail: addresses
  by-hand:
    kind: apply
    gate: never
    variables:
      SLUICE_TOKEN: {secret: BOT_TOKEN}
  drift:
    kind: watch
    trigger: {push: []}
    finding: pull-request
