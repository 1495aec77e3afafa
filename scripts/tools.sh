#!/usr/bin/env bash
# Installs or links the programs that the tests use, and prints their directory.
#
#   scripts/tools.sh [PROGRAM...]     default: all of them, and the providers
#
# A program on PATH is used as it is. The others are installed at a pinned version,
# with micromamba (conda-forge), npm and Go. A program that cannot be installed is
# reported, and is an error only if CI=true. SLUICE_TEST_TOOLS sets the directory.
set -euo pipefail

# Program, conda-forge package, version. "minimum" ignores an older version on PATH.
programs='
tofu          opentofu      1.11.5              minimum
terraform     terraform     1.15.5              minimum
terragrunt    terragrunt    1.0.6               minimum
conftest      conftest      0.68.0
gitea         gitea         1.25.5
act           act           0.2.87
actionlint    actionlint    1.7.12
zizmor        zizmor        1.23.1
shellcheck    shellcheck    0.11.0
minio         minio-server  2025.01.20.14.49.07
moto_server   moto          5.1.22
aws           awscli        2.36.47
rsync         rsync         3.4.4'
providers='
aws    6.46.0
local  2.9.0
null   3.3.0
random 3.9.0'
golangci_lint=2.16.0
gitlab_ci_local=4.65.1
mermaid=13.0.0
# These come from the system's packages, so they must be on PATH.
system_programs='chromium dot git-lfs jq ssh-keygen'

# internal/testutil/testenv reads the same directory.
dir=${SLUICE_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/sluice/test-tools}
requested=" $* "
packages=()
missing=()

log_message() { echo "tools: $*" >&2; }
is_requested() { [[ $requested == "  " || $requested == *" $1 "* ]]; }

# A file in marks/ records the pinned version that a program satisfied, so that a new pin installs it again.
# Arguments: program, version.
is_installed() { [[ -x $dir/bin/$1 && -e $dir/marks/$1-$2 ]]; }

# Arguments: program, version, path of the executable.
link_program() {
  ln -sfn "$3" "$dir/bin/$1"
  rm -f "$dir/marks/$1"-[0-9]*
  touch "$dir/marks/$1-$2"
}

# Arguments: path of the executable, minimum version.
has_minimum_version() {
  local version
  version=$(CHECKPOINT_DISABLE=1 "$1" --version 2>&1 </dev/null |
    grep -oE '[0-9]+\.[0-9]+\.[0-9]+' | sed -n 1p) || return
  printf '%s\n' "$2" "$version" | sort -C -V
}

# Arguments: program, version, and optionally "minimum".
# A version manager's shim is ignored, because tests run with an empty home directory.
link_from_path() {
  local path
  path=$(command -v "$1") && [[ $path == /* && $path != "$dir"/* && $path != */shims/* ]] || return
  [[ ${3:-} != minimum ]] || has_minimum_version "$path" "$2" || return
  link_program "$1" "$2" "$path"
}

# Arguments of these three: package or provider, version.
is_in_conda() { compgen -G "$dir/conda/conda-meta/$1-$2-*.json" >/dev/null; }
is_mirrored() { [[ -e $dir/marks/provider-$1-$2 ]]; }

# Each engine looks for a provider under its own registry's name.
mirror_provider() {
  local file registry target
  for file in "$dir"/conda/plugins/*/*/"$1/$2"/*/*; do
    for registry in registry.terraform.io registry.opentofu.org; do
      target=$dir/providers/$registry/${file#"$dir"/conda/plugins/*/}
      mkdir -p "${target%/*}"
      ln -f "$file" "$target"
    done
  done
  touch "$dir/marks/provider-$1-$2"
}

select_packages() {
  while read -r program package version rule; do
    if [[ $program ]] && is_requested "$program" && ! is_installed "$program" "$version"; then
      link_from_path "$program" "$version" "$rule" || packages+=("$package=$version")
    fi
  done <<<"$programs"
  while read -r name version; do
    if [[ $name ]] && is_requested providers && ! is_mirrored "$name" "$version"; then
      packages+=("terraform-provider-$name=$version")
    fi
  done <<<"$providers"
}

install_packages() {
  ((${#packages[@]})) || return 0
  if ! command -v micromamba >/dev/null; then
    log_message "micromamba is not on PATH, so nothing is installed from conda-forge"
    return
  fi
  local subcommand=create
  [[ ! -d $dir/conda/conda-meta ]] || subcommand=install
  log_message "installing ${packages[*]}"
  micromamba "$subcommand" --yes --quiet --prefix "$dir/conda" --override-channels --channel conda-forge \
    "${packages[@]}" >&2 || log_message "micromamba failed"
}

link_packages() {
  while read -r program package version _; do
    if [[ ! $program ]] || ! is_requested "$program" || is_installed "$program" "$version"; then
      continue
    elif is_in_conda "$package" "$version"; then
      link_program "$program" "$version" "$dir/conda/bin/$program"
    else
      missing+=("$program")
    fi
  done <<<"$programs"
  while read -r name version; do
    if [[ ! $name ]] || ! is_requested providers || is_mirrored "$name" "$version"; then
      continue
    elif is_in_conda "terraform-provider-$name" "$version"; then
      mirror_provider "$name" "$version"
    else
      missing+=("terraform-provider-$name")
    fi
  done <<<"$providers"
}

# The linter is built from source, because it refuses code for a newer Go than the one that compiled it.
install_golangci_lint() {
  if ! is_requested golangci-lint || is_installed golangci-lint $golangci_lint; then
    return
  fi
  log_message "building golangci-lint $golangci_lint"
  if GOBIN=$dir/go go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_lint" >&2; then
    link_program golangci-lint $golangci_lint "$dir/go/golangci-lint"
  else
    missing+=(golangci-lint)
  fi
}

print_gitlab_schema() (
  cd "$dir/npm/node_modules/gitlab-ci-local" &&
    node --input-type=module -e 'import {schema} from "./src/schema/schema.js"; console.log(JSON.stringify(schema))'
)

# A copy on PATH is never used, because the tests read GitLab's schema from this version's files.
install_gitlab_ci_local() {
  if ! is_requested gitlab-ci-local || is_installed gitlab-ci-local $gitlab_ci_local; then
    return
  fi
  log_message "installing gitlab-ci-local $gitlab_ci_local"
  if npm install --prefix "$dir/npm" --ignore-scripts --no-audit --no-fund --loglevel error \
    "gitlab-ci-local@$gitlab_ci_local" >&2 &&
    print_gitlab_schema >"$dir/gitlab-ci.schema.json"; then
    link_program gitlab-ci-local $gitlab_ci_local "$dir/npm/node_modules/.bin/gitlab-ci-local"
  else
    missing+=(gitlab-ci-local)
  fi
}

# The tests load one bundled file, so the package's dependencies are not installed.
install_mermaid() {
  if ! is_requested mermaid || [[ -e $dir/marks/mermaid-$mermaid ]]; then
    return
  fi
  log_message "installing mermaid $mermaid"
  if (cd "$dir" && npm pack --loglevel error "mermaid@$mermaid" >/dev/null &&
    tar -xzf "mermaid-$mermaid.tgz" --strip-components 2 package/dist/mermaid.min.js &&
    rm "mermaid-$mermaid.tgz"); then
    rm -f "$dir"/marks/mermaid-[0-9]*
    touch "$dir/marks/mermaid-$mermaid"
  else
    missing+=(mermaid)
  fi
}

check_system_programs() {
  local program
  for program in $system_programs; do
    ! is_requested "$program" || command -v "$program" >/dev/null || missing+=("$program")
  done
}

mkdir -p "$dir"/{bin,marks,providers}
dir=$(cd "$dir" && pwd)
select_packages
install_packages
link_packages
install_golangci_lint
install_gitlab_ci_local
install_mermaid
check_system_programs

echo "$dir/bin"
if ((${#missing[@]})); then
  log_message "could not install: ${missing[*]}"
  [[ ${CI:-} != true ]]
fi
