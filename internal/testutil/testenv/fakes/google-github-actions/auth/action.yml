name: auth
description: Logs the provider and the account, and exports a credentials file in the checkout with the request token.
inputs:
  workload_identity_provider: {required: true}
  service_account: {default: ""}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        PROVIDER: ${{ inputs.workload_identity_provider }}
        ACCOUNT: ${{ inputs.service_account }}
      run: |
        : "${ACTIONS_ID_TOKEN_REQUEST_URL:?the job may not ask for an OIDC token}"
        echo "Signed in to GCP as ${PROVIDER:?} $ACCOUNT"
        file=$GITHUB_WORKSPACE/gha-creds-$RANDOM.json
        printf '{"type":"external_account","audience":"%s","credential_source":{"url":"%s","headers":{"Authorization":"%s"}}}' \
          "//iam.googleapis.com/$PROVIDER" "$ACTIONS_ID_TOKEN_REQUEST_URL&audience=https://iam.googleapis.com/$PROVIDER" \
          "Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN" >"$file"
        printf '%s\n' {GOOGLE_APPLICATION_CREDENTIALS,CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE,GOOGLE_GHA_CREDS_PATH}="$file" >>"$GITHUB_ENV"
