# A real API server, with kubectl and helm, for the tests that need a cluster.
TEST_TOOLS += kubernetes-tools

.PHONY: kubernetes-tools
kubernetes-tools:
	@scripts/kubernetes-tools >/dev/null
