forge: github
roots:
  - dir: net
  - {dir: app, workspaces: [prod]}
  - dir: unreadable
ops:
  apply: {kind: apply, gate: never}
