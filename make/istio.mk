# A real istiod, built from its Go module, and the tests' xDS client.
LINTS += lint-go
TEST_TOOLS += istio-tools

.PHONY: istio-tools try-istio
istio-tools:
	@scripts/istio-tools >/dev/null

lint-go: istio-tools
	unformatted=$$(scripts/with-go gofmt -l .) && test -z "$$unformatted" || \
		{ echo "error: gofmt would change $$unformatted" >&2; exit 1; }
	scripts/with-go go vet ./...

try-istio: build kubernetes-tools istio-tools
	EXPORTGATE=$(abspath $(EXPORTGATE)) \
		cargo run --locked --quiet --package exportgate-tests --example try-istio
