name: upload-artifact
description: Copies files, and the contents of directories, to the run's artifacts.
inputs:
  name: {default: artifact}
  path: {required: true}
  if-no-files-found: {default: warn}
  overwrite: {default: "false"}
  include-hidden-files: {default: "false"}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        PATTERNS: ${{ inputs.path }}
        IF_NONE: ${{ inputs.if-no-files-found }}
        OVERWRITE: ${{ inputs.overwrite }}
        HIDDEN: ${{ inputs.include-hidden-files }}
      run: |
        shopt -s nullglob globstar
        IFS=$'\n' found=()
        if [[ $HIDDEN == true ]]; then shopt -s dotglob; fi
        for path in $PATTERNS; do
          if [[ $HIDDEN != true && $path == .[!./]* ]]; then continue; fi
          if [[ -d $path ]]; then found+=("$path"/*); elif [[ -e $path ]]; then found+=("$path"); fi
        done
        if ((${#found[@]} == 0)); then
          echo "No files for $NAME"
          [[ $IF_NONE != error ]]
        else
          if [[ $OVERWRITE == true ]]; then rm -rf "${FAKE_ACTION_ARTIFACTS:?}/${NAME:?}"; fi
          mkdir "$FAKE_ACTION_ARTIFACTS/$NAME" # This fails if the run already has that name.
          cp -R "${found[@]}" "$FAKE_ACTION_ARTIFACTS/$NAME"
        fi
