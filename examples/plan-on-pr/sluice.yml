forge: github
default_branch: main
version: 1.11.5

roots:
  - dir: network
  - dir: app
    depends_on: [network]

ops:
  plan:
    kind: plan
    trigger: {pull_request: [main]}
    finding: comment
