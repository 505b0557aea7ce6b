export AWS_EC2_METADATA_DISABLED := true
# Every target shares one build cache with the archives.
export GOFLAGS += -trimpath

TOOLS := $(CURDIR)/.tools/bin
TEMPL_VERSION := $(shell go list -m -f '{{.Version}}' github.com/a-h/templ)
LINT_VERSION := v2.15.0
VULN_VERSION := v1.10.0
TEMPL := $(TOOLS)/templ-$(TEMPL_VERSION)/templ
LINT := $(TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint
VULN := $(TOOLS)/govulncheck-$(VULN_VERSION)/govulncheck

# Most tests wait on sockets, so more of them run at once than there are cores.
TEST := go test -vet=off -p 3 -parallel 12
# Checking the pointers of SQLite's translated C would take much of the time.
RACE := -race -gcflags='modernc.org/...=-d=checkptr=0'
KILLS ?= 30
# The archives are built with a Go whose standard library has no known vulnerability.
RELEASE_GO ?= go1.27.3
CYCLES ?= 3
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

.PHONY: build run test race race-build browser postgres interop chaos soak bench bench-nodes generate generated lint vuln dist

build:
	CGO_ENABLED=0 go build -o bin/ ./cmd/sluice

run: build
	bin/sluice demo

test:
	CGO_ENABLED=0 $(TEST) ./...

# Under the detector they wait on the cores instead.
race:
	CGO_ENABLED=1 $(TEST) -p 2 $(RACE) ./...

race-build:
	CGO_ENABLED=1 go build $(RACE) ./...

# Needs chromium on PATH.
browser:
	CGO_ENABLED=0 go test -count=1 -tags browser -run Browser ./web/...

# Needs Java 17, Maven, Node, Python, kcat and the AWS CLI. It installs the servers under .tools.
interop: postgres
	interop/install.sh
	CGO_ENABLED=0 go test -count=1 -timeout 15m -tags interop ./interop/...

# Runs the tests that use the store again, on PostgreSQL, which must be installed.
postgres:
	CGO_ENABLED=0 interop/postgres.sh $(TEST) -count=1 ./store/... ./bridge/... ./web/...
	CGO_ENABLED=0 interop/postgres.sh $(TEST) -count=1 -run 'OutlivesItsNode|ReadinessFollows|OnPostgres' ./cmd/sluice

ifeq ($(NODES),)
chaos: build
	CGO_ENABLED=0 go run ./cmd/sluice-bench chaos --sluice bin/sluice --kills $(KILLS) $(ARGS)
else
# NODES=3 runs on PostgreSQL and Apache Kafka, and needs what interop does.
chaos:
	interop/install.sh
	CGO_ENABLED=0 go test -count=1 -v -timeout 0 -tags interop -run TestCrashAuditOfSeveralNodes ./interop -args -audit '--nodes $(NODES) --cycles $(CYCLES) $(ARGS)'
endif

# Takes 30 minutes, or ARGS='--for 2h'.
soak: build
	CGO_ENABLED=0 go run ./cmd/sluice-bench soak --sluice bin/sluice $(ARGS)

# Needs PostgreSQL.
bench-nodes: build
	CGO_ENABLED=0 interop/postgres.sh go run ./cmd/sluice-bench nodes --sluice bin/sluice carry
	CGO_ENABLED=0 interop/postgres.sh go run ./cmd/sluice-bench nodes --sluice bin/sluice load $(ARGS)

# BENTO is the path of a Bento binary to run beside Sluice.
bench: build
	CGO_ENABLED=0 go run ./cmd/sluice-bench speed --sluice bin/sluice $(if $(BENTO),--bento $(BENTO)) $(ARGS)

generate: $(TEMPL)
	$(TEMPL) generate -path views

generated: generate
	git diff --exit-code -- '*_templ.go'
	test -z "$$(git ls-files --others --exclude-standard -- '*_templ.go')"

lint: $(LINT)
	CGO_ENABLED=0 go vet -tags browser,interop ./...
	CGO_ENABLED=0 $(LINT) run ./...
	go mod tidy -diff

# The vulnerability database comes as a module, so a module proxy is all that this needs.
vuln: $(VULN)
	GOTOOLCHAIN=$(RELEASE_GO) CGO_ENABLED=0 go build -o bin/release/ ./cmd/sluice
	$(VULN) -mode binary -db "file://$$(cd / && go mod download -json golang.org/x/vulndb@latest | sed -n 's/.*"Dir": "\(.*\)".*/\1/p')/data/osv" bin/release/sluice

# Needs tar, zip and shasum.
dist:
	GOTOOLCHAIN=$(RELEASE_GO) deploy/dist.sh $(PLATFORMS)

$(VULN):
	CGO_ENABLED=0 GOBIN=$(@D) go install golang.org/x/vuln/cmd/govulncheck@$(VULN_VERSION)

$(TEMPL):
	CGO_ENABLED=0 GOBIN=$(@D) go install github.com/a-h/templ/cmd/templ@$(TEMPL_VERSION)

$(LINT):
	CGO_ENABLED=0 GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
