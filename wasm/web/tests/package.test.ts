// The npm package, in Node.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { test } from "node:test";
import { decode, ExportgateError, Fleet } from "../package/dist/node.js";
import type { Source } from "../package/dist/node.js";
import { REPOSITORY, service } from "./inputs.ts";

function readFolder(path: string): Source[] {
  const folder = join(REPOSITORY, path);
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .map((file) => decode(relative(folder, file), readFileSync(file)));
}

function refusal(action: () => unknown): ExportgateError {
  try {
    action();
  } catch (error) {
    assert(error instanceof ExportgateError);
    return error;
  }
  return assert.fail("nothing was thrown");
}

const cases = [...readFolder("tests/cases"), ...readFolder("policies/examples")];
const shopFiles = readFolder("policies/three-clusters");
const shop = Fleet.readFolder(shopFiles);

test("the shared cases are found", () => assert(cases.length >= 17));

for (const source of cases) {
  test(`the shared case ${source.name} passes`, () => {
    const reports = Fleet.read([source]).test(source);
    assert.notEqual(reports.length, 0);
    assert.deepEqual(
      reports.filter((report) => !report.passed),
      [],
    );
  });
}

test("a folder's clusters/NAME/ is in that cluster alone", () => {
  assert.deepEqual(
    shopFiles.flatMap((file) => shop.test(file)).map((each) => each.passed),
    [true],
  );
  const { services } = shop.decide({ namespace: "payments", exported: true });
  assert.deepEqual(
    services.map(({ name, cluster }) => [name, cluster]),
    [["gateway", "us-east"]],
  );
});

test("a folder's kustomization is reported, and its other files are passed over", () => {
  const files = [
    { name: "a.yaml", text: service("shop", "cart") },
    { name: "kustomization.yaml", text: "resources: [a.yaml]" },
    { name: "notes.md", text: "{{{" },
  ];
  assert.deepEqual(
    Fleet.readFolder(files)
      .check()
      .map(({ code }) => code),
    ["unbuilt-kustomization"],
  );
  assert.throws(() => Fleet.readFolder([...files, ...files]), /two files are named "a.yaml"/);
});

test("a wrong expectation fails its test", () => {
  const text = `apiVersion: exportgate.io/v1alpha1
kind: ExportTest
metadata: {name: wrong}
spec: {services: [{service: payments/ledger, exported: true}]}`;
  const [report] = shop.test({ name: "wrong.yaml", text });
  assert.equal(report?.passed, false);
  assert.match(report.failures[0]?.message ?? "", /`exported` is `false`, not `true`/);
});

test("the matrix agrees with reach on every call", () => {
  const { from, to, cells } = shop.matrix();
  assert.deepEqual([from.total, to.total], [21, 11]);
  for (const [y, caller] of from.sites.entries()) {
    for (const [x, target] of to.sites.entries()) {
      const tally = { Open: 0, Conditional: 0, Closed: 0 };
      for (const { name, access } of shop.matrixCell(caller, target)) {
        const to = `${target.namespace}/${name}@${target.cluster}`;
        const bare = shop.reach({ from: `${caller.namespace}@${caller.cluster}`, to });
        // This call meets every condition that the example has on anything but the caller's place.
        const from = `${caller.namespace}/frontend@${caller.cluster}`;
        const port = name === "cart" ? "http" : undefined;
        const best = shop.reach({ from, to, port, fromAddress: "203.0.113.7" });
        assert.equal(access, bare.allowed ? "Open" : best.allowed ? "Conditional" : "Closed");
        tally[access]++;
      }
      const { Open: open, Conditional: conditional, Closed: closed } = tally;
      assert.deepEqual(cells[y]?.[x], { open, conditional, closed });
    }
  }
});

const ledgerExport = {
  apiVersion: "multicluster.x-k8s.io/v1alpha1",
  kind: "ServiceExport",
  metadata: { name: "ledger", namespace: "payments" },
};

test("admit answers a review, and a rehearsal of the same write agrees", () => {
  const request = { uid: "7", operation: "CREATE", object: ledgerExport };
  const review = { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request };
  const { response } = shop.admit(review, { cluster: "us-east" });
  assert.deepEqual([response.uid, response.allowed, response.status?.code], ["7", false, 403]);
  assert.match(response.status?.message ?? "", /Card data stays in its cluster/);
  assert(shop.admit(review, { cluster: "us-east", audit: true }).response.allowed);
  assert.match(refusal(() => shop.admit(review)).message, /the input has the clusters/);

  const [write] = shop.rehearse({
    name: "w",
    text: JSON.stringify(ledgerExport),
    cluster: "us-east",
  });
  assert.deepEqual(write?.response, { ...response, uid: "" });
});

test("an exception holds by the clock, or at the time that is given", () => {
  const files = readFolder("policies/exposure");
  const unintended = (now?: string): string[] =>
    Fleet.readFolder(files, { now })
      .report({ unintended: true })
      .exposures.map(({ name, via }) => `${name} ${via}`);
  assert.deepEqual(unintended(), ["ledger Ingress"]);
  assert.deepEqual(unintended("2099-01-31T00:00:00Z"), ["ledger Visibility", "ledger Ingress"]);
  assert.match(refusal(() => unintended("tomorrow")).message, /RFC 3339/);
});

test("admit sees an exception lapse while the fleet is held", (context) => {
  context.mock.timers.enable({ apis: ["Date"], now: Date.parse("2030-01-01T00:00:00Z") });
  const text = `apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata: {name: pci}
spec:
  limits: {export: Never}
  except: [{namespaceSelector: {names: [payments]}, until: "2030-01-02T00:00:00Z"}]
---
${service("payments", "ledger")}`;
  const fleet = Fleet.read([{ name: "pci.yaml", text }]);
  const request = { uid: "7", operation: "CREATE", object: ledgerExport };
  const review = { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request };
  assert.equal(fleet.admit(review).response.allowed, true);
  context.mock.timers.tick(24 * 60 * 60 * 1000);
  assert.equal(fleet.admit(review).response.allowed, false);
});

test("unreadable text is refused with its place", () => {
  const error = refusal(() => Fleet.read([{ name: "bad.yaml", text: "a: 1\nb: [}" }]));
  assert.equal(error.message, "the input cannot be read");
  assert.deepEqual(
    error.findings.map(({ file, line }) => [file, line]),
    [["bad.yaml", 2]],
  );
});

test("nesting past the limit is refused, and the module lives on", () => {
  for (const text of ["[".repeat(100_000), "- ".repeat(100_000)]) {
    assert.equal(
      refusal(() => Fleet.read([{ name: "deep", text }])).findings[0]?.code,
      "unreadable",
    );
  }
  assert.equal(shop.decide().services.length, 17);
});

test("while an object is invalid, check answers and decide does not", () => {
  const files = shopFiles.map((file) => ({
    ...file,
    text: file.text.replace("limits:", "limit:"),
  }));
  const fleet = Fleet.readFolder(files);
  assert(fleet.check().some(({ code }) => code === "invalid-object"));
  assert.equal(refusal(() => fleet.decide()).message, "the input has invalid objects");
});

test("a slip in a question is refused with advice", () => {
  assert.equal(refusal(() => shop.explain("shop/crat")).help, "did you mean `shop/cart`?");
  const call = { from: "web", to: "shop/cart", prot: 80 };
  assert.match(refusal(() => shop.reach(call)).message, /unknown field `prot`/);
});

test("UTF-16 is decoded, and what is no text is refused", () => {
  const text = `# größe\n${service("shop", "cart")}`;
  assert.equal(decode("a", Buffer.from(`\ufeff${text}`, "utf16le")).text, text);
  const error = refusal(() => decode("a", Buffer.from(text, "latin1")));
  assert.equal(error.findings[0]?.message, "this is neither UTF-8 nor UTF-16 text");
});

test("a freed fleet says so", () => {
  const fleet = Fleet.readFolder(shopFiles);
  fleet.free();
  fleet.free();
  assert.throws(() => fleet.check(), /has been freed/);
});
