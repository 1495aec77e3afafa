version: 1.11.5
tools: {conftest: 0.62.0}
install: {url: "https://downloads.example.com/sluice.tar.gz", sha256: 5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03}
roots:
  - dir: live/**
  - dir: live/billing
    auth:
      drift: {aws: {role: "arn:aws:iam::222222222222:role/read", region: eu-west-1}}
ops:
  plan:
    kind: plan
    trigger: {pull_request: [main, release/*]}
    shards: 3
    auth: {aws: {role: "arn:aws:iam::111111111111:role/plan", region: eu-west-1}}
    variables:
      TF_VAR_password: {secret: DB_PASSWORD}
  apply:
    kind: apply
    trigger: {push: [main]}
    gate: on-destroy
    environment: production
    image: node:26
    timeout: 90m
    auth:
      aws: {role: "arn:aws:iam::111111111111:role/apply", region: eu-west-1}
      gcp: {provider: projects/1/locations/global/workloadIdentityPools/ci/providers/forge, service_account: apply@example.iam.gserviceaccount.com}
      azure: {client_id: 11111111-0000-0000-0000-000000000000, tenant_id: 22222222-0000-0000-0000-000000000000, subscription_id: 33333333-0000-0000-0000-000000000000}
    variables:
      HTTPS_PROXY: http://proxy.example.com:3128
      TF_VAR_price: $5
      TF_VAR_team: {var: TEAM}
    setup:
      - name: Build the function
        run: |
          cd function
          make "$TARGET"
        env: {TARGET: bundle}
    before_script:
      - tofu version
  drift:
    kind: watch
    trigger: {schedule: "0 6 * * *"}
    runner: [self-hosted, linux]
