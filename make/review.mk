# The GitHub Action and the pre-commit hook, and the programs that read a repository.
LINTS += lint-review
TEST_TOOLS += review-tools

.PHONY: review-tools
review-tools:
	@scripts/review-tools >/dev/null

# actionlint checks action.yml through the workflow that uses it.
lint-review:
	PATH="$$(scripts/review-tools):$$PATH" && \
		shellcheck scripts/* && \
		actionlint .github/workflows/*.yml && \
		pre-commit validate-manifest .pre-commit-hooks.yaml
