name: download-artifact
description: Copies from the run's artifacts.
inputs:
  name: {default: ""}
  pattern: {default: "*"}
  path: {default: .}
  merge-multiple: {default: "false"}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        PATTERN: ${{ inputs.pattern }}
        TARGET: ${{ inputs.path }}
        MERGE: ${{ inputs.merge-multiple }}
      run: |
        shopt -s nullglob
        mkdir -p "$TARGET"
        for artifact in "$FAKE_ACTION_ARTIFACTS"/${NAME:-$PATTERN}; do
          if [[ $NAME || $MERGE == true ]]; then artifact+=/.; fi
          cp -R "$artifact" "$TARGET"
        done
