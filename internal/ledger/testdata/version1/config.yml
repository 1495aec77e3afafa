binary: tofu
approval: {mode: ledger, approvers: [reviewer]}
policy: {dirs: [policy], overriders: [security]}
roots:
  - dir: "*"
  - {dir: db, teardown_check: "false"}
ops:
  apply: {kind: apply, gate: on-destroy, gate_timeout: 876000h}
  destroy: {kind: destroy}
  smoke: {kind: steps, gate: never, phases: [{name: Apply, steps: [{id: p, plan: web}, {apply: p.file}]}]}
