VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS = -s -w -X github.com/rollstamp/rollstamp/internal/version.release=$(VERSION)
# One set of flags wherever the race detector is off, so that Go compiles each package once.
STATIC = CGO_ENABLED=0 GOFLAGS='$(strip $(shell go env GOFLAGS) -trimpath)'
GO = $(STATIC) go
# The race detector needs a C compiler. Without one, the tests run without it.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
GOLANGCI_LINT ?= golangci-lint
GORELEASER ?= goreleaser
FUZZTIME ?= 20s
BENCH ?= .

.PHONY: build demo test e2e chaos fuzz bench bench-local bench-kubelet compare lint generate release bin/rollstamp bin/rollstamp-server bin/compare.test

build: bin/rollstamp bin/rollstamp-server

bin/rollstamp bin/rollstamp-server:
	$(GO) build -ldflags '$(LDFLAGS)' -o $@ ./cmd/$(@F)

demo: build
	$(GO) build -o bin/demo ./test/demo
	@bin/demo $(if $(filter-out 0,$(KEEP)),-keep)

# Go's test cache does not know that the integration tests build both programs.
test:
	go test $(RACE) -count=1 -timeout 40m $(TESTFLAGS) ./...

e2e: build
	$(GO) test -c -tags e2e -o bin/e2e.test ./test/e2e
	$(GO) build -o bin/certmanager ./test/certmanager
	VERSION=$(VERSION) hack/e2e bin/e2e.test -test.v $(TESTFLAGS)

chaos:
	$(GO) run ./test/chaos $(CHAOSFLAGS)

# Go fuzzes one target at a time.
fuzz:
	grep -ro '^func Fuzz[A-Za-z]*' internal | sed 's|/[^/]*:func | |' | while read -r package target; do \
	  $(GO) test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) "./$$package" || exit; done

bench: bench-local bench-kubelet

# One package at a time, and each benchmark once: they repeat and interleave by themselves.
bench-local: build
	$(GO) test -p 1 -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h ./internal/store ./internal/recorder ./test/bench $(TESTFLAGS)

bench-kubelet: build bin/compare.test
	VERSION=$(VERSION) hack/e2e bin/compare.test -test.run '^$$' -test.bench . -test.benchtime 1x

compare: build bin/compare.test
	VERSION=$(VERSION) hack/e2e bin/compare.test

bin/compare.test:
	$(GO) test -c -tags e2e -o $@ ./test/compare

# The linter's cache keeps findings with their paths. Shared, it reports another checkout's files, without their exclusions.
lint:
	! gofmt -l . | grep .
	$(GO) vet -tags e2e ./...
	$(STATIC) GOLANGCI_LINT_CACHE='$(CURDIR)/bin/lint-cache' $(GOLANGCI_LINT) run
	helm lint --strict --kube-version 1.34.3 charts/rollstamp

generate:
	hack/generate

# It fills dist/ and publishes nothing. Unless HEAD has a tag, that is a snapshot of the chart's version.
release:
	rm -rf bin/chart
	SNAPSHOT=$$(sed -n 's/^version: //p' charts/rollstamp/Chart.yaml)-snapshot.g$$(git rev-parse --short HEAD) \
	  $(GORELEASER) release --clean --skip=publish $(if $(shell git tag --points-at HEAD 'v*'),,--snapshot)
	cp bin/chart/*.tgz dist/
