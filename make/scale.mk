BENCHES += bench-scale bench-reach

bench-scale: build
	EXPORTGATE=$(abspath $(EXPORTGATE)) cargo test --locked --package exportgate-tests --bench scale

bench-reach:
	cargo bench --locked --package exportgate-core --bench reach
