VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
TAGS    := grpcnotrace
BUILD   := CGO_ENABLED=0 go build -tags $(TAGS) -trimpath -ldflags '-s -w -X outflow/internal/version.Version=$(VERSION)'
TOOL    := go tool -modfile=tools/go.mod
# The packages whose tests run work side by side. The end-to-end tests also build both programs with the detector.
RACE    := ./agent/... ./relay/... ./connectors/... ./internal/budget/...
SKIPS   := $(CURDIR)/.cache/skipped

.PHONY: build demo test test-quick lint generate bench clean

build:
	$(BUILD) -o bin/ ./cmd/...

demo:
	$(BUILD) -o bin/ ./cmd/outflow
	@bin/outflow demo

test:
	test/tools/fetch.sh test
	@rm -f $(SKIPS)
	OUTFLOW_TEST_SKIPS=$(SKIPS) go test -count=1 -timeout 20m ./...
	OUTFLOW_TEST_SKIPS=$(SKIPS) go test -count=1 -timeout 10m -race $(RACE)
	OUTFLOW_TEST_SKIPS=$(SKIPS) go test -count=1 -timeout 10m -race ./test/e2e -run '^TestRecovery'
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

generate:
	$(TOOL) buf generate

bench: build
	test/tools/fetch.sh bench
	go run ./test/bench $(BENCH)

-include installer/packaging/dist.mk

clean:
	rm -rf bin demo
