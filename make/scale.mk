BENCHES += bench-scale

bench-scale: build
	EXPORTGATE=$(abspath $(EXPORTGATE)) cargo test --locked --package exportgate-tests --bench scale
