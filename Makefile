export CGO_ENABLED := 0

.PHONY: build test test-all test-arm64 lint faults scale bench dist clean

# The static binary. bin/twister2 compares the sources with the stamp.
build:
	go build -o build/twister2 ./cmd/twister2
	@touch build/.built

# The tests that need only Go.
test:
	go test -short ./...

# Every test, including the cluster and browser tests, under the race detector, which needs a C compiler.
test-all:
	CGO_ENABLED=1 go test -race -timeout 20m ./...

# The packages with arm64 assembly, and portable kernels that Go could fuse differently there, under qemu-user.
test-arm64:
	GOARCH=arm64 go test -exec qemu-aarch64 ./internal/storage/extsort ./ml/kmeans/internal/nearest ./internal/kernel/vector ./grid/internal/stencil

lint:
	golangci-lint run ./...

# The long form of the fault tests: make faults FAULTS=200 SEED=1
FAULTS ?= 200
SEED ?= 1
faults:
	go test -count 1 -timeout 2h -v -run TestRandomFaults ./test/e2e -faults $(FAULTS) -seed $(SEED)

# The long form of the scale tests: 1,024 workers in one process, and 64 processes.
scale:
	go test -count 1 -v -run TestTrafficGrowsAsLogN ./executor -workers 1024
	go test -count 1 -v -run TestEveryEdgeAcrossProcesses ./test/e2e -processes 64

# Benchmarks against the peers, on an idle machine: make bench ONLY=k-means
bench: build
	go run ./bench -only "$(ONLY)"

# Release archives and their checksums: make dist PLATFORMS=linux/amd64
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	go run ./tools/dist $(PLATFORMS)

clean:
	rm -rf build dist
