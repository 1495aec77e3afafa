ops:
  plan: {kind: plan, trigger: {pull_request: []}}
  apply: {kind: apply, trigger: {push: []}}
