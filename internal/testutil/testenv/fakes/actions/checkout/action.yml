name: checkout
description: Fetches the repository with the same depth and refs as the real action.
inputs:
  ref: {default: ""}
  token: {default: "${{ github.token }}"}
  fetch-depth: {default: "1"}
  filter: {default: ""}
  persist-credentials: {default: "true"}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        REF: ${{ inputs.ref }}
        TOKEN: ${{ inputs.token }}
        DEPTH: ${{ inputs.fetch-depth }}
        FILTER: ${{ inputs.filter }}
        PERSIST: ${{ inputs.persist-credentials }}
      run: |
        git init --quiet --initial-branch=master
        git remote add origin "$FAKE_ACTION_ORIGIN"
        header="http.$GITHUB_SERVER_URL/.extraheader"
        git config "$header" "AUTHORIZATION: basic $(printf 'x-access-token:%s' "$TOKEN" | base64 -w0)"

        source=${REF:-$GITHUB_SHA} name=${REF:-$GITHUB_REF}
        if [[ $name != refs/* && ! $name =~ ^[0-9a-f]{40}$ ]]; then name=refs/heads/$name; fi
        case $name in
          refs/heads/*) target=refs/remotes/origin/${name#refs/heads/} ;;
          refs/*) target=refs/remotes/${name#refs/} ;;
          *) target= ;;
        esac
        if [[ $DEPTH == 0 ]]; then
          git fetch --quiet ${FILTER:+"--filter=$FILTER"} origin '+refs/heads/*:refs/remotes/origin/*'
          DEPTH=
        fi
        git fetch --quiet --no-tags ${FILTER:+"--filter=$FILTER"} ${DEPTH:+"--depth=$DEPTH"} origin "+$source:$target"
        if [[ $name == refs/heads/* ]]; then
          git checkout --quiet -B "${name#refs/heads/}" "$target"
        else
          git checkout --quiet --detach FETCH_HEAD
        fi
        if [[ $PERSIST != true ]]; then git config --unset "$header"; fi
