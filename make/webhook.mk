# The admission webhook and its chart.
LINTS += lint-chart
BENCHES += bench-webhook

lint-chart:
	"$$(scripts/kubernetes-tools)/helm" lint --strict --quiet host/chart

.PHONY: try-webhook
try-webhook: build kubernetes-tools
	EXPORTGATE=$(abspath $(EXPORTGATE)) \
		cargo run --locked --quiet --package exportgate-tests --example try-webhook

bench-webhook: build kubernetes-tools
	@command -v wrk >/dev/null || { echo "error: this benchmark needs wrk" >&2; exit 1; }
	EXPORTGATE=$(abspath $(EXPORTGATE)) cargo test --locked --package exportgate-tests --bench webhook

.PHONY: soak soak-webhook
soak: soak-webhook
soak-webhook: build kubernetes-tools
	EXPORTGATE=$(abspath $(EXPORTGATE)) \
		cargo test --locked --package exportgate-tests --bench webhook -- soak
