name: cache
description: Always misses, and saves nothing.
inputs:
  path: {required: true}
  key: {required: true}
  restore-keys: {default: ""}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        CACHED: ${{ inputs.path }}
        KEY: ${{ inputs.key }}
      run: echo "No cache ${KEY:?} for ${CACHED:?}"
