# The packages, and what may go into them.
LINTS += lint-dependencies

lint-dependencies:
	"$$(scripts/conda-env cargo-deny-0.19.0 cargo-deny=0.19.0)/bin/cargo-deny" --locked \
		check --deny warnings --hide-inclusion-graph bans licenses sources

.PHONY: dist check-api check-dist
dist: build npm-package playground-files
	scripts/dist

check-api:
	scripts/check-api

check-dist: check-api dist
	scripts/check-dist
