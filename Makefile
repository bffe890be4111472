# Before the first tag the commits are counted, so that a later build's package is the newer one.
VERSION ?= $(shell exec 2>/dev/null; git describe --tags --dirty || \
	{ count=$$(git rev-list --count HEAD) && echo 0.0.0-$$count-g$$(git describe --always --dirty); } || echo dev)
BUILD   := go build -ldflags '-s -w -X outflow/internal/version.Version=$(VERSION)'
TOOL    := go tool -modfile=tools/go.mod
# The packages that run work side by side. The recovery tests also build both programs with the detector.
RACE    := ./agent/... ./relay/... ./protocol/transport ./internal/budget ./internal/turn ./connectors/sink/delta ./connectors/source/postgres ./connectors/source/sqlite
SKIPS   := $(CURDIR)/.cache/skipped

# One set of flags for building, testing and linting, so that each package is compiled once.
export CGO_ENABLED := 0
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath -tags=grpcnotrace)

.PHONY: fetch build demo test test-quick lint generate bench chaos soak clean fuzz

build:
	$(BUILD) -o bin/ ./cmd/...

demo:
	$(BUILD) -o bin/ ./cmd/outflow
	@bin/outflow demo

fetch:
	test/tools/fetch.sh test

# Most tests wait on servers and clocks, so more run at once than there are cores. The longest package starts first.
test: export OUTFLOW_TEST_SKIPS := $(SKIPS)
# The detector would hold each command for a second at its exit, in which a small table is read to its end.
test: export GORACE := atexit_sleep_ms=0
test: fetch
	@rm -f $(SKIPS)
	go test -count=1 -timeout 20m -p 3 -parallel 4 ./test/e2e ./...
	CGO_ENABLED=1 go test -count=1 -timeout 10m -race $(RACE)
	CGO_ENABLED=1 go test -count=1 -timeout 10m -race ./test/e2e -run '^TestRecovery/^(postgres|mariadb)$$'
	@if [ -s $(SKIPS) ]; then echo 'Skipped for lack of:'; sort -u $(SKIPS); fi

test-quick:
	go test -short ./...

lint:
	go vet ./...
	GOOS=windows go vet ./...
	$(TOOL) golangci-lint run
	go mod tidy -diff
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && $(TOOL) buf generate -o "$$fresh" && \
		for file in protocol/wire/*.pb.go; do cmp "$$file" "$$fresh/$$file" || { echo 'Run: make generate'; exit 1; }; done

FUZZTIME ?= 10s
fuzz:
	test/tools/fuzz.sh $(FUZZTIME) '$(FUZZ)'

generate:
	$(TOOL) buf generate
	go test -count=1 ./test/docs -run Reference -update

bench: build
	test/tools/fetch.sh bench
	go run ./test/bench $(BENCH)

chaos: fetch
	go run ./test/chaos $(CHAOS)

soak: fetch
	go run ./test/chaos -soak 30m -rest 10s $(CHAOS)

-include installer/packaging/dist.mk

clean:
	rm -rf bin demo dist
