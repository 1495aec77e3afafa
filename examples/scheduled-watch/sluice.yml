forge: github
default_branch: main
version: 1.11.5

ops:
  drift:
    kind: watch
    trigger: {schedule: "0 6 * * *"}
    finding: issue
    labels: [drift]
