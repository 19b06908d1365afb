# The scenarios that `make test` runs. `make e2e` runs them all.
CORE_SCENARIOS := Bootstrap Reboot BadConfig

# What `make dist` builds, and where it puts the archives.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist

# How long `make soak` runs.
FOR ?= 10m

export CGO_ENABLED := 0

.PHONY: build dist bench test lint api unit race cover soak e2e kubeadm-compat catalog fuzz demo demo-clean bin/lab

build:
	scripts/build.sh bin/agent-provider-kubeadm
	ln -sf agent-provider-kubeadm bin/kairos-kubeadm

dist:
	scripts/dist.sh '$(DIST)' $(PLATFORMS)

bench:
	go run ./tests/bench

test: lint api unit race
ifeq ($(shell id -u),0)
	$(MAKE) --no-print-directory e2e RUN='$(CORE_SCENARIOS)'
else
	@echo 'Left out, because they need root: the cluster scenarios $(CORE_SCENARIOS).'
endif

lint:
	scripts/lint.sh

api:
	scripts/api.sh

unit:
	go test -timeout 25m ./...

# The race detector needs a C compiler. The rest of tests/ drives other programs, or runs one goroutine at a time.
race:
	CGO_ENABLED=1 go test -race ./domain/... ./internal/... ./stages/... ./utils/... ./tests/lab/...

cover:
	scripts/cover.sh

soak:
	go test -v -timeout 0 -run '^TestSoak$$' ./tests/sim -soak $(FOR)

e2e: bin/lab
	$(if $(RUN),,go test -tags e2e -count=1 -timeout 60m ./internal/driver/etcd ./internal/driver/containerd ./internal/workstation/updatebuild)
	scripts/e2e.sh $(RUN)

kubeadm-compat: bin/lab
	go test -tags kubeadmcompat -count=1 -timeout 3h ./tests/kubeadm/...

catalog:
	go run ./tests/catalog

fuzz:
	go test -run='^$$' -fuzz=FuzzLoad -fuzztime=5m -fuzzminimizetime=2s ./internal/config
	go test -run='^$$' -fuzz=FuzzParseAddressRange -fuzztime=1m ./domain
	go test -run='^$$' -fuzz=FuzzEdit -fuzztime=1m -fuzzminimizetime=2s ./internal/config/edit
	go test -run='^$$' -fuzz=FuzzForSuccessor -fuzztime=1m -fuzzminimizetime=2s ./internal/config/edit
	go test -run='^$$' -fuzz=FuzzEnrolment -fuzztime=1m -fuzzminimizetime=2s ./internal/driver/updatefile
	go test -run='^$$' -fuzz=FuzzRead -fuzztime=1m ./internal/workstation/inventory
	go test -run='^$$' -fuzz=FuzzParse -fuzztime=1m -fuzzminimizetime=2s ./internal/workstation/fleet
	go test -run='^$$' -fuzz=FuzzReadImage -fuzztime=1m -fuzzminimizetime=2s ./internal/workstation/updatebuild
	go test -run='^$$' -fuzz=FuzzVerify -fuzztime=1m -fuzzminimizetime=2s ./internal/driver/updatefile
	go test -run='^$$' -fuzz=FuzzUnborn -fuzztime=1m ./internal/driver/etcd
	go test -run='^$$' -fuzz=FuzzFatalLine -fuzztime=1m ./internal/driver/crash
	go test -run='^$$' -fuzz=FuzzAnswer -fuzztime=1m ./internal/driver/beacon
	go test -run='^$$' -fuzz=FuzzLargestIn -fuzztime=1m ./internal/concern/disk
	go test -run='^$$' -fuzz=FuzzReadStatus -fuzztime=1m -fuzzminimizetime=2s ./internal/driver/depot
	go test -run='^$$' -fuzz=FuzzReadOffer -fuzztime=1m -fuzzminimizetime=2s ./internal/driver/depot

demo: bin/lab
	bin/lab demo

demo-clean: bin/lab
	bin/lab clean demo

bin/lab:
	go build -o $@ ./tests/lab/cmd/lab
