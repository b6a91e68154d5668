BENCHES += bench-controller

bench-controller: build kubernetes-tools
	EXPORTGATE=$(abspath $(EXPORTGATE)) cargo test --locked --package exportgate-tests --bench controller
