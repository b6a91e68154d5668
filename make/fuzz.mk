# For each target. `make test` only replays their seeds.
FUZZ_SECONDS := 180

.PHONY: fuzz
fuzz:
	scripts/fuzz $(FUZZ_SECONDS)
