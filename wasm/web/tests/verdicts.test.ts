// The verdicts of the npm package, over the whole path of a call.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Fleet } from "../package/dist/node.js";
import type { Verdict, WorkloadCall } from "../package/dist/node.js";
import { mesh, OBSTACLES } from "./inputs.ts";

const CALL: WorkloadCall = { fromWorkload: "web/front", to: "shop/cart" };

function pod(namespace: string, app: string, address: string): string {
  return `apiVersion: v1
kind: Pod
metadata: {name: ${app}-0, namespace: ${namespace}, labels: {app: ${app}}}
spec: {containers: [{name: main}, {name: istio-proxy}]}
status: {podIP: ${address}}
`;
}

const PODS = [pod("web", "front", "10.0.0.1"), pod("shop", "cart", "10.0.0.2")];

function read(...others: string[]): Fleet {
  return Fleet.read([{ name: "mesh.yaml", text: mesh(...others) }], { pods: true });
}

test("a call that nothing stops is allowed for certain", () => {
  const { allowed, certain, notChecked, enforced } = read().reachFromWorkload(CALL);
  assert.deepEqual([allowed, certain, notChecked, enforced], [true, true, [], undefined]);
});

for (const [obstacle, reason, stage] of [
  ["sidecar", "NotImported", "import"],
  ["isolation", "NetworkPolicy", "ingress"],
  ["denial", "AuthorizationPolicy", "authorization"],
] as const) {
  test(`a call from a workload or its namespace is refused as ${reason}`, () => {
    const fleet = read(OBSTACLES[obstacle]);
    const verdicts = [fleet.reachFromWorkload(CALL), fleet.reach({ from: "web", to: "shop/cart" })];
    for (const verdict of verdicts) {
      const step = verdict.steps?.find(({ allowed }) => !allowed);
      assert.deepEqual([verdict.reason, step?.stage], [reason, stage]);
      assert.equal(step?.because[0]?.file, "mesh.yaml");
      assert(verdict.help);
    }
  });
}

test("asIs leaves out what is only prescribed, in all three forms", () => {
  const fleet = read(OBSTACLES.hidden, ...PODS);
  const inEachForm = (asIs?: boolean): Verdict[] => [
    fleet.reach({ from: "web", to: "shop/cart", asIs }),
    fleet.reachFromWorkload({ ...CALL, asIs }),
    fleet.reachFromPod({ fromPod: "web/front-0", to: "shop/cart", asIs }),
  ];
  for (const { reason, enforced } of inEachForm()) {
    assert.deepEqual([reason, enforced], ["NotVisible", false]);
  }
  for (const { reason } of inEachForm(true)) assert.equal(reason, "Allowed");
});

test("a call that depends on its path is uncertain, and conditional in the matrix", () => {
  const fleet = read(OBSTACLES.path);
  const { allowed, certain, conditions = [] } = fleet.reachFromWorkload(CALL);
  assert.deepEqual([allowed, certain, conditions.length], [true, false, 1]);
  const { cells } = fleet.matrix({ from: { search: "web@" } });
  assert.deepEqual(cells, [[{ open: 0, conditional: 1, closed: 0 }]]);
});

test("what was not judged is named, and so are Pods that were not read", () => {
  const fleet = Fleet.read([{ name: "mesh.yaml", text: mesh(OBSTACLES.cilium, ...PODS) }]);
  assert.deepEqual(fleet.reachFromWorkload(CALL).notChecked, ["CiliumNetworkPolicy", "Pod"]);
});

test("a workload that the input lacks gets a warning, and no certain allow", () => {
  const { certain, warnings } = read().reachFromWorkload({ ...CALL, fromWorkload: "web/frnt" });
  assert.equal(certain, false);
  assert.match(warnings?.[0] ?? "", /no workload `web\/frnt`; did you mean `front`\?/);
});
