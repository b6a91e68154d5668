BENCHES += bench-call

bench-call:
	cargo run --locked --release --package exportgate-cedar
