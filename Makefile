VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS = -s -w -X github.com/rollstamp/rollstamp/internal/version.release=$(VERSION)
# The last released commit. test/release/testdata has what it promised, and `make e2e` upgrades from it.
RELEASE = 4760794
# One set of flags wherever the race detector is off, so that Go compiles each package once.
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath)
GO = CGO_ENABLED=0 go
# The race detector needs a C compiler, and a second compilation of every package.
GO_RACE = CGO_ENABLED=1 go
# RACE=-race turns it on for the packages' own tests. Only `make lint` runs go vet.
TEST_PACKAGES = $(if $(RACE),$(GO_RACE),$(GO)) test -vet=off $(RACE)
PACKAGES = ./api/... ./cmd/... ./internal/... ./recorder/... ./webhook/... ./hack/... ./test/chaos ./test/internal/...
# These test the built programs. Each has control planes of its own and mostly waits, so they run side by side.
SUITES = ./test/integration ./test/postgres ./test/release
ALL_TAGS = integration,e2e,full,record
GOLANGCI_LINT ?= golangci-lint
GORELEASER ?= goreleaser
FUZZTIME ?= 20s
BENCH ?= .

.PHONY: build demo test-unit test test-full e2e e2e-main chaos record-release fuzz bench bench-local bench-kubelet compare lint generate release bin/rollstamp bin/rollstamp-server bin/compare.test

build: bin/rollstamp bin/rollstamp-server

bin/rollstamp bin/rollstamp-server:
	$(GO) build -ldflags '$(LDFLAGS)' -o $@ ./cmd/$(@F)

demo: build
	$(GO) build -o bin/demo ./test/demo
	@bin/demo $(if $(filter-out 0,$(KEEP)),-keep)

test-unit:
	$(TEST_PACKAGES) $(TESTFLAGS) $(PACKAGES)

# The suites begin with tests that stop servers and mostly wait, which leaves the processors to the packages' own.
test:
	$(MAKE) --no-print-directory -k -j2 test-suites test-packages

# Go's test cache knows nothing of the other programs that these run.
.PHONY: test-suites test-packages
test-suites:
	$(GO) test -vet=off -tags integration -count=1 -p 3 -timeout 30m $(TESTFLAGS) $(SUITES)

test-packages:
	$(TEST_PACKAGES) -tags integration -count=1 -timeout 30m $(TESTFLAGS) $(PACKAGES)

# All that .ci/run leaves out. With -k, make goes on after a failure, so that one night's run shows every one.
test-full:
	$(MAKE) -k -j1 test-race-built test-neighbours chaos-file chaos-postgres chaos-plants e2e

.PHONY: test-race-built test-neighbours chaos-file chaos-postgres chaos-plants
test-race-built:
	$(GO_RACE) test -vet=off -race -tags integration -count=1 -p 1 -timeout 40m ./test/integration ./test/postgres

# Beside real Argo CD and PgBouncer, and on a volume that fills up.
test-neighbours:
	$(GO) test -vet=off -tags integration,full -count=1 -p 1 -timeout 20m -run 'ArgoCD|PgBouncer|FullVolume' ./internal/store ./test/integration

chaos-file:
	$(GO) run ./test/chaos -store=bbolt

chaos-postgres:
	$(GO) run ./test/chaos -store=postgres

# One bug in a verdict and one in a problem. Each run ends with the first round that finds its bug.
chaos-plants:
	$(GO) run ./test/chaos -plant=ignores-availability
	$(GO) run ./test/chaos -plant=hides-pull-errors

e2e-main: build
	$(GO) test -vet=off -c -tags e2e -o bin/e2e.test ./test/e2e
	VERSION=$(VERSION) hack/e2e bin/e2e.test -test.v $(TESTFLAGS)

e2e: build
	$(GO) test -vet=off -c -tags e2e,full -o bin/e2e.test ./test/e2e
	$(GO) build -o bin/certmanager ./test/certmanager
	E2E_FULL=1 RELEASE=$(RELEASE) VERSION=$(VERSION) hack/e2e bin/e2e.test -test.v $(TESTFLAGS)

# It refuses unless the programs and the chart are still those of RELEASE.
record-release:
	git diff --exit-code --stat $(RELEASE) -- action.yml api charts cmd go.mod internal recorder webhook ':!*_test.go' ':!internal/testhelpers'
	$(GO) test -tags integration,record -count=1 ./test/release -commit=$(RELEASE)

chaos:
	$(GO) run ./test/chaos $(CHAOSFLAGS)

# Go fuzzes one target at a time.
fuzz:
	grep -ro '^func Fuzz[A-Za-z]*' cmd internal recorder webhook | sed 's|/[^/]*:func | |' | while read -r package target; do \
	  $(GO) test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) "./$$package" || exit; done

bench: bench-local bench-kubelet

# One package at a time, and each benchmark once: they repeat and interleave by themselves.
bench-local: build
	$(GO) test -tags integration -p 1 -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h ./internal/store ./recorder/internal/eventloop ./test/bench $(TESTFLAGS)

bench-kubelet: build bin/compare.test
	VERSION=$(VERSION) hack/e2e bin/compare.test -test.run '^$$' -test.bench . -test.benchtime 1x

compare: build bin/compare.test
	VERSION=$(VERSION) hack/e2e bin/compare.test

bin/compare.test:
	$(GO) test -vet=off -c -tags e2e -o $@ ./test/compare

# The linter's cache keeps findings with their paths. Shared, it reports another checkout's files, without their exclusions.
# So each folder has its own, which outlasts a fresh clone there.
lint:
	! gofmt -l . | grep .
	$(GO) vet -tags $(ALL_TAGS) ./...
	CGO_ENABLED=0 GOLANGCI_LINT_CACHE="$${XDG_CACHE_HOME:-$$HOME/.cache}/rollstamp/lint$(CURDIR)" $(GOLANGCI_LINT) run
	helm lint --strict --kube-version 1.34.3 charts/rollstamp

generate:
	hack/generate

# It fills dist/ and publishes nothing. Unless HEAD has a tag, that is a snapshot of the chart's version.
release:
	rm -rf bin/chart
	SNAPSHOT=$$(sed -n 's/^version: //p' charts/rollstamp/Chart.yaml)-snapshot.g$$(git rev-parse --short HEAD) \
	  $(GORELEASER) release --clean --skip=publish $(if $(shell git tag --points-at HEAD 'v*'),,--snapshot)
	cp bin/chart/*.tgz dist/
