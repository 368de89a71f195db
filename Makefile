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
# test/ is a module of its own, so that what only it needs stays out of go.mod.
GO_IN_TEST = $(GO) -C test
TEST_HELPERS = ./chaos ./internal/...
# These test the built programs. Each has control planes of its own and mostly waits, so they run side by side.
SUITES = ./integration ./postgres ./release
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
	$(GO_IN_TEST) build -o ../bin/demo ./demo
	@bin/demo $(if $(filter-out 0,$(KEEP)),-keep)

test-unit:
	$(TEST_PACKAGES) $(TESTFLAGS) ./...
	$(GO_IN_TEST) test -vet=off $(TESTFLAGS) $(TEST_HELPERS)

# The suites begin with tests that stop servers and mostly wait, which leaves the processors to the packages' own.
test:
	$(MAKE) --no-print-directory -k -j2 test-suites test-packages

# Go's test cache knows nothing of the other programs that these run.
.PHONY: test-suites test-packages
test-suites:
	$(GO_IN_TEST) test -vet=off -tags integration -count=1 -p 3 -timeout 30m $(TESTFLAGS) $(SUITES) $(TEST_HELPERS)

test-packages:
	$(TEST_PACKAGES) -tags integration -count=1 -timeout 30m $(TESTFLAGS) ./...

# All that .ci/run leaves out. With -k, make goes on after a failure, so that one night's run shows every one.
test-full:
	$(MAKE) -k -j1 test-race-built test-neighbours chaos-file chaos-postgres chaos-plants e2e test-browser

.PHONY: test-race-built test-neighbours test-browser chaos-file chaos-postgres chaos-plants
test-race-built:
	$(GO_RACE) -C test test -vet=off -race -tags integration -count=1 -p 1 -timeout 40m ./integration ./postgres

# Beside real Argo CD and PgBouncer, and on a volume that fills up.
test-neighbours:
	$(GO) test -vet=off -tags integration,full -count=1 -run PgBouncer ./store
	$(GO_IN_TEST) test -vet=off -tags integration,full -count=1 -timeout 20m -run 'ArgoCD|FullVolume' ./integration

# The page and the report in Chromium, which `make e2e` installs.
test-browser:
	$(GO_IN_TEST) test -vet=off -tags integration,full -count=1 -timeout 20m $(TESTFLAGS) ./browser

chaos-file:
	$(GO_IN_TEST) run ./chaos -store=bbolt

chaos-postgres:
	$(GO_IN_TEST) run ./chaos -store=postgres

# Two bugs in verdicts, one of them for Jobs, and one in a problem. Each run ends with the first round that finds its bug.
chaos-plants:
	$(GO_IN_TEST) run ./chaos -plant=ignores-availability
	$(GO_IN_TEST) run ./chaos -plant=fails-on-a-retry
	$(GO_IN_TEST) run ./chaos -plant=hides-pull-errors

e2e-main: build
	$(GO_IN_TEST) test -vet=off -c -tags e2e -o ../bin/e2e.test ./e2e
	VERSION=$(VERSION) hack/e2e bin/e2e.test -test.v $(TESTFLAGS)

e2e: build
	$(GO_IN_TEST) test -vet=off -c -tags e2e,full -o ../bin/e2e.test ./e2e
	$(GO_IN_TEST) build -o ../bin/certmanager ./certmanager
	E2E_FULL=1 RELEASE=$(RELEASE) VERSION=$(VERSION) hack/e2e bin/e2e.test -test.v $(TESTFLAGS)

# It refuses unless the programs and the chart are still those of RELEASE.
record-release:
	git diff --exit-code --stat $(RELEASE) -- action.yml api charts cmd go.mod internal query recorder store webhook ':!*_test.go' ':!internal/testhelpers'
	$(GO_IN_TEST) test -tags integration,record -count=1 ./release -commit=$(RELEASE)

chaos:
	$(GO_IN_TEST) run ./chaos $(CHAOSFLAGS)

# Go fuzzes one target at a time.
fuzz:
	grep -ro '^func Fuzz[A-Za-z]*' cmd internal query recorder store webhook | sed 's|/[^/]*:func | |' | while read -r package target; do \
	  $(GO) test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) "./$$package" || exit; done

bench: bench-local bench-kubelet

# One package at a time, and each benchmark once: they repeat and interleave by themselves.
bench-local: build
	$(GO) test -tags integration -p 1 -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h ./store ./internal/eventloop $(TESTFLAGS)
	$(GO_IN_TEST) test -tags integration -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h ./bench $(TESTFLAGS)

bench-kubelet: build bin/compare.test
	VERSION=$(VERSION) hack/e2e bin/compare.test -test.run '^$$' -test.bench . -test.benchtime 1x

compare: build bin/compare.test
	VERSION=$(VERSION) hack/e2e bin/compare.test

bin/compare.test:
	$(GO_IN_TEST) test -vet=off -c -tags e2e -o ../$@ ./compare

# The linter's cache keeps findings with their paths. Shared, it reports another checkout's files, without their exclusions.
# So each folder has its own, which outlasts a fresh clone there.
lint:
	! gofmt -l . | grep .
	for module in . test; do (cd $$module && $(GO) vet -tags $(ALL_TAGS) ./... && \
	  CGO_ENABLED=0 GOLANGCI_LINT_CACHE="$${XDG_CACHE_HOME:-$$HOME/.cache}/rollstamp/lint$(CURDIR)" $(GOLANGCI_LINT) run) || exit; done
	helm lint --strict --kube-version 1.34.3 charts/rollstamp

generate:
	hack/generate

# It fills dist/ and publishes nothing. Unless HEAD has a tag, that is a snapshot of the chart's version.
release:
	rm -rf bin/chart
	SNAPSHOT=$$(sed -n 's/^version: //p' charts/rollstamp/Chart.yaml)-snapshot.g$$(git rev-parse --short HEAD) \
	  $(GORELEASER) release --clean --skip=publish $(if $(shell git tag --points-at HEAD 'v*'),,--snapshot)
	cp bin/chart/*.tgz dist/
