name: configure-aws-credentials
description: Logs the role, and exports the keys of the tests' S3.
inputs:
  role-to-assume: {required: true}
  aws-region: {required: true}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        ROLE: ${{ inputs.role-to-assume }}
        REGION: ${{ inputs.aws-region }}
      run: |
        : "${ACTIONS_ID_TOKEN_REQUEST_URL:?the job may not ask for an OIDC token}"
        echo "Signed in to AWS as ${ROLE:?}"
        printf '%s\n' "$FAKE_ACTION_AWS" "AWS_REGION=${REGION:?}" "AWS_DEFAULT_REGION=$REGION" >>"$GITHUB_ENV"
