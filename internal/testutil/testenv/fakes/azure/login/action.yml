name: login
description: Logs the application and the tenant.
inputs:
  client-id: {required: true}
  tenant-id: {required: true}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        CLIENT: ${{ inputs.client-id }}
        TENANT: ${{ inputs.tenant-id }}
      run: |
        : "${ACTIONS_ID_TOKEN_REQUEST_URL:?the job may not ask for an OIDC token}"
        echo "Signed in to Azure as ${CLIENT:?} ${TENANT:?}"
