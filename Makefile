.PHONY: generate lint test race faults faults-long bench

generate:
	go tool templ generate

lint:
	go vet -tags faults ./...
	golangci-lint run
	go tool templ generate -check
	go mod tidy -diff

test:
	go test ./...

race:
	go test -race -timeout 30m ./...

# Only the packages with tests behind the tag, which need PgBouncer too.
faults:
	go test -tags faults -timeout 30m $$(grep -rl --include='*_test.go' '^//go:build faults' . | sed 's|/[^/]*$$||' | sort -u)

# 200,000 events under random faults; about ten minutes. Try other faults with SEED=2.
faults-long:
	go test -tags faults -count 1 -timeout 2h -v -run TestRandomFaults ./internal/faults -events 200000 -rate 400 -seed $(or $(SEED),1)

# ROWS names rows and flags, as in: make bench ROWS="history chores"
bench:
	@dir=$$(mktemp -d) && trap 'rm -r "$$dir"' EXIT && go build -o "$$dir" ./cmd/kurier ./cmd/kurier-bench && \
		"$$dir/kurier-bench" --kurier "$$dir/kurier" $(ROWS)
