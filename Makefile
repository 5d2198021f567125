VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
# What `make dist` builds for, and where it and `make build` write.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
DIST    := dist
BIN     := bin
# Flags for `make run`, `make run-split`, `make bench` and `make chaos`.
ARGS    ?=

COMMANDS := ./services/kurz ./services/create/cmd/kurz-create ./services/redirect/cmd/kurz-redirect ./services/analytics/cmd/kurz-analytics
BUILD    := GOWORK=off go build -trimpath -ldflags '-s -w -X github.com/kurz-links/kurz/services/internal/base/process.version=$(VERSION)'
# The race detector needs cgo. The tag keeps Pebble on the zstd that releases use.
RACE     := -race -tags pebblegozstd
# These packages start no goroutine, so the detector has nothing to find in them.
SEQUENTIAL := /(linkfile|spreadsheet|apilink|textfile|qr|offensive|settings|auditdiff|envelope|redact|retry|generations|clientip|route|basepath|standintest|console/(auditlog|links|reference))$$
# These tests count allocations, which the detector changes, or are slow and sequential.
RACE_SKIP := Allocat|DamageToAnyFile|DamageIsFoundWithoutAWitness|GoInstall|EditsOfALargeLink|FirstPageFindsWhatIsBehind
RACE_SKIP := $(RACE_SKIP)|PendingClicksAgreeWithAMap|CrashAtAnyWrite|SessionsExpire|FloodOfAgents|BothEncodings|NoBitOfA|NoPowerCut
RACE_SKIP := $(RACE_SKIP)|BadSettingStops|TestCLI|TestScripts|ResumesAfterEachWrite|WhicheverCallFails|AgreeWithAScan|RareLinkIs
RACE_TEST := -count=1 -vet=off -timeout 12m -short -skip '$(RACE_SKIP)'
# The protos must stay compatible with those of this commit.
BASE     ?= HEAD

export CGO_ENABLED := 0
export PATH := $(CURDIR)/.tools/lint/bin:$(PATH)
# The linter caches findings with their absolute paths, and reports them wrongly in another checkout.
export GOLANGCI_LINT_CACHE ?= $(CURDIR)/.bin/lint-cache

.PHONY: help run run-split build test race race-packages race-e2e fuzz bench chaos capacity dist generate lint lint-tools check-generated stand-ins deploy-tools clean

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

run: ## Build and start `kurz serve`. Needs only Go.
	$(BUILD) -o bin/ ./services/kurz
	exec bin/kurz serve $(ARGS)

run-split: build stand-ins ## Start the three services as separate processes, on Redis and local stand-ins for AWS.
	go build -o .bin/ ./services/e2e/cmd/run-split
	exec .bin/run-split $(ARGS)

build: ## Write the four binaries to bin/.
	$(BUILD) -o '$(BIN)/' $(COMMANDS)

test: ## Run every test. Fetches the stand-ins, or says how to.
	@deploy/standins/install.sh || { [ -z "$$CI" ] && echo "Tests that need what is missing will be skipped."; }
	go test -count=1 -vet=off -p 3 -timeout 20m work

race: stand-ins ## Run the concurrent packages' tests under the race detector, and the end-to-end ones on race-built binaries. Needs a C compiler.
	CGO_ENABLED=1 go build $(RACE) -o .bin/race/ $(COMMANDS)
	$(MAKE) --no-print-directory --jobs=2 --keep-going race-packages race-e2e

# By default, each race-built program sleeps for a second before it exits.
race-packages:
	GORACE=atexit_sleep_ms=0 CGO_ENABLED=1 go test $(RACE) $(RACE_TEST) -p 3 $$(go list ./services/... | grep -Ev '$(SEQUENTIAL)')

race-e2e:
	KURZ_E2E_BIN=$(CURDIR)/.bin/race go test $(RACE_TEST) ./services/e2e

fuzz: ## Run each fuzz target for FUZZTIME (2m). FUZZ picks targets by a pattern.
	.ci/fuzz

bench: build stand-ins ## Measure kurz against its performance targets. ARGS=-h lists the sections.
	go build -o .bin/ ./services/e2e/cmd/bench
	exec .bin/bench $(ARGS)

chaos: stand-ins ## Inject faults into three regions under load, and check that no link is lost or wrong.
	go build -o .bin/ ./services/e2e/cmd/chaos
	exec .bin/chaos $(ARGS)

capacity: ## Compute the tables of docs/running/capacity.md from services/e2e/cmd/capacity/inputs.json.
	go run ./services/e2e/cmd/capacity $(ARGS)

dist: ## Write archives, Debian packages and their checksums to dist/. PLATFORMS=linux/amd64 narrows it.
	deploy/release/dist.sh '$(DIST)' '$(VERSION)' $(PLATFORMS)

generate: ## Rebuild the generated code from the protos, and the docs' tables of flags. Needs buf, node and npm.
	proto/generate.sh
	go test -vet=off ./services/internal/server/settings -run TestConfigurationPage -update

check-generated: generate ## Fail if the generated code is out of date, or a contract broke.
	@test -z "$$(git status --porcelain -- proto gen services/internal/gen docs/reference/configuration.md | tee -a /dev/stderr)" || { echo "Commit what 'make generate' changed."; exit 1; }
	buf lint proto
	proto/breaking.sh $(BASE)

lint: ## Run go vet and golangci-lint, and check the modules.
	go vet work
	golangci-lint run ./... ./services/e2e/...
	GOWORK=off go list -export ./... >/dev/null
	GOWORK=off go mod tidy -diff

lint-tools: ## Install buf and golangci-lint into .tools/, with micromamba.
	test -x .tools/lint/bin/buf || micromamba create --yes --quiet --prefix $(CURDIR)/.tools/lint --override-channels -c conda-forge buf=1.66 golangci-lint=2.12

stand-ins: ## Install Redis and the stand-ins for DynamoDB and Kinesis into .tools/.
	deploy/standins/install.sh

deploy-tools: ## Install the tools that check the chart, the Terraform module and the rules into .tools/, with micromamba.
	test -x .tools/deploy/bin/helm || micromamba create --yes --quiet --prefix $(CURDIR)/.tools/deploy --override-channels -c conda-forge \
		kubernetes-helm=4.2 kubernetes-server=1.34 etcd opentofu=1.11 terraform-provider-aws=6.46 docker-compose=5 actionlint=1.7 shellcheck prometheus
	deploy/standins/promtool.sh
	deploy/standins/crds.sh

clean: ## Remove what was built. Leaves kurz-data alone.
	rm -rf bin dist .bin
