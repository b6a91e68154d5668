// Manifests and folders for the tests.

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const REPOSITORY = fileURLToPath(new URL("../../..", import.meta.url));

export function service(namespace: string, name: string): string {
  return `apiVersion: v1\nkind: Service\nmetadata: {name: ${name}, namespace: ${namespace}}\n`;
}

function deployment(namespace: string, name: string): string {
  return `apiVersion: apps/v1
kind: Deployment
metadata: {name: ${name}, namespace: ${namespace}}
spec:
  template:
    metadata: {labels: {app: ${name}}}
    spec: {serviceAccountName: ${name}, containers: [{name: main}]}
`;
}

/** An Istio mesh in which `web/front` may call `shop/cart`, unless one of `others` is in the way. */
export function mesh(...others: string[]): string {
  return [
    "{apiVersion: exportgate.io/v1alpha1, kind: ExportMesh, metadata: {name: default}, spec: {profile: Istio}}\n",
    "{apiVersion: v1, kind: Namespace, metadata: {name: web}}\n",
    "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n",
    `${service("shop", "cart")}spec: {selector: {app: cart}, ports: [{name: http, port: 80}]}\n`,
    deployment("web", "front"),
    deployment("shop", "cart"),
    ...others,
  ].join("---\n");
}

function object(apiVersion: string, kind: string, namespace: string, spec: string): string {
  return `apiVersion: ${apiVersion}
kind: ${kind}
metadata: {name: default, namespace: ${namespace}}
spec: ${spec}
`;
}

function authorization(spec: string): string {
  return object("security.istio.io/v1", "AuthorizationPolicy", "shop", spec);
}

/** What may stand in the way of the call in `mesh`. */
export const OBSTACLES = {
  denial: authorization("{action: DENY, rules: [{from: [{source: {namespaces: [web]}}]}]}"),
  path: authorization("{rules: [{to: [{operation: {paths: [/<b>items</b>]}}]}]}"),
  hidden: object("exportgate.io/v1alpha1", "ServiceExportPolicy", "shop", "{exportTo: [.]}"),
  isolation: object("networking.k8s.io/v1", "NetworkPolicy", "shop", "{podSelector: {}}"),
  sidecar: object("networking.istio.io/v1", "Sidecar", "web", "{egress: [{hosts: [./*]}]}"),
  cilium: object("cilium.io/v2", "CiliumNetworkPolicy", "shop", "{endpointSelector: {}}"),
};

/** A folder with `files` in it, which lasts as long as the process. */
export function folderOf(files: Record<string, string | Uint8Array>): string {
  const folder = mkdtempSync(join(tmpdir(), "exportgate-"));
  process.once("exit", () => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** What `kubectl get -o yaml` prints of 250 namespaces, each with a policy and 20 Services. */
export function largeDump(): string {
  const items: string[] = [];
  for (let team = 0; team < 250; team++) {
    items.push(`- apiVersion: v1
  kind: Namespace
  metadata:
    name: team-${team}
- apiVersion: exportgate.io/v1alpha1
  kind: ServiceExportPolicy
  metadata:
    name: default
    namespace: team-${team}
  spec:
    export: Auto
    exportTo: [".", team-${(team + 1) % 250}]
`);
    for (let app = 0; app < 20; app++) {
      items.push(`- apiVersion: v1
  kind: Service
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      app.kubernetes.io/name: app-${app}
    name: app-${app}
    namespace: team-${team}
    resourceVersion: "${team * 20 + app}"
  spec:
    clusterIP: 10.96.${team}.${app}
    ports:
    - name: http
      port: 80
      protocol: TCP
      targetPort: 8080
    selector:
      app.kubernetes.io/name: app-${app}
    sessionAffinity: None
    type: ClusterIP
  status:
    loadBalancer: {}
`);
    }
  }
  return `apiVersion: v1\nkind: List\nitems:\n${items.join("")}`;
}
