.PHONY: build test lint vet bench release

build:
	go build -trimpath -ldflags '-s -w' -o bin/sluice ./cmd/sluice

# make test ARGS='-run TestGitea ./internal/testutil/testenv'
test:
	@scripts/test.sh $(ARGS)

lint:
	PATH="$$(scripts/tools.sh golangci-lint shellcheck):$$PATH" && \
		golangci-lint run ./... && shellcheck scripts/*.sh .ci/run

# Checks that the code compiles for the platforms on which no test runs.
vet:
	GOOS=darwin GOARCH=arm64 go vet ./...
	GOOS=windows GOARCH=amd64 go vet ./...

# Runs one package at a time, so that benchmarks do not compete for the cores.
bench:
	@scripts/tools.sh >/dev/null
	go test -p 1 -timeout 60m -run '^$$' -bench . -benchtime 1x ./bench/...

# make release VERSION=v1.2.3 URL=https://downloads.example.com/sluice/v1.2.3
VERSION = $(shell git describe --tags --match 'v*' --dirty 2>/dev/null || echo v0.0.0-dev)
URL =
release:
	go run ./internal/release -version '$(VERSION)' -url '$(URL)' $(if $(TARGETS),-targets '$(TARGETS)')
