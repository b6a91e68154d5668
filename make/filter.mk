# The Envoy filter, and a real Envoy to run it in.
MODULES += host/modules/filter.wasm
TEST_TOOLS += envoy
BENCHES += bench-filter

.PHONY: envoy try-filter
envoy:
	@scripts/envoy >/dev/null

try-filter: build
	scripts/try-filter

bench-filter: build envoy
	scripts/with-wasm cargo build --locked --profile wasm --target wasm32-unknown-unknown \
		--package exportgate-filter --examples
	EXPORTGATE=$(abspath $(EXPORTGATE)) cargo bench --locked --package exportgate-tests --bench filter
