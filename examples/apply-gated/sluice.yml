forge: github
default_branch: main
version: 1.11.5

roots:
  - dir: network
  - dir: app
    vars:
      cidr: {root: network, output: cidr}

# In ledger mode, any user who can push can approve, so this example needs no forge.
# Remove this setting in a real repository: the default mode verifies who approved.
approval:
  mode: ledger

ops:
  plan:
    kind: plan
    trigger: {pull_request: [main]}
  apply:
    kind: apply
    trigger: {push: [main]}
    gate: always
    environment: production
