#!/bin/sh
# Installs sluice for action.yml, with the same scripts that generated workflows embed.
set -e

exit_with_usage_error() {
  echo "$1" >&2
  exit 2
}

script_dir=$(dirname "$0")
case "${sluice_source:+source}${sluice_ref:+ref}${sluice_url:+url}${sluice_sha256:+sha256}" in
  "")
    # shellcheck source=path.sh
    . "$script_dir/path.sh"
    exit
    ;;
  sourceref)
    printf %s "$sluice_ref" | grep -Eqx '[0-9a-f]{40}|[0-9a-f]{64}' ||
      exit_with_usage_error 'ref must be a full commit ID; a branch or a tag can move.'
    command -v go >/dev/null ||
      exit_with_usage_error 'Building sluice needs Go. Add actions/setup-go before this step.'
    # shellcheck source=source.sh
    . "$script_dir/source.sh"
    ;;
  urlsha256)
    sluice_sha256=$(printf %s "$sluice_sha256" | tr A-F a-f)
    # shellcheck source=url.sh
    . "$script_dir/url.sh"
    ;;
  *) exit_with_usage_error 'Set source and ref, or url and sha256, or none of them.' ;;
esac
echo "$sluice_bin" >>"$GITHUB_PATH"
