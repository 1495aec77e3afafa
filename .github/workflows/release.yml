name: release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  check:
    uses: ./.github/workflows/ci.yml
    permissions:
      contents: read

  publish:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          go-version: "1.27"
          # A release must not contain anything that another run wrote to the cache.
          cache: false
      - name: Build
        run: |
          make release VERSION="$GITHUB_REF_NAME" \
            URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          case $GITHUB_REF_NAME in
            *-*) prerelease=true ;;
            *) prerelease=false ;;
          esac
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes --prerelease="$prerelease" \
            --notes "Built with $(go env GOVERSION)."
