// The packed package, installed in an empty project.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { build, preview } from "vite";
import manifest from "../package/package.json" with { type: "json" };
import { launch, shows } from "./browser.ts";
import { folderOf, mesh, OBSTACLES, REPOSITORY, service } from "./inputs.ts";

const project = folderOf({ "package.json": '{"private": true, "type": "module"}' });
const tarball = join(REPOSITORY, `target/npm/exportgate-${manifest.version}.tgz`);
run("npm", "install", "--offline", "--no-audit", "--no-fund", tarball);

function run(program: string, ...args: string[]): string {
  const { status, stdout, stderr } = spawnSync(program, args, { cwd: project, encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

function write(name: string, text: string): string {
  writeFileSync(join(project, name), text);
  return name;
}

function compile(...args: string[]): void {
  const tsc = join(REPOSITORY, "wasm/web/node_modules/.bin/tsc");
  run(tsc, "--strict", "--module", "nodenext", ...args);
}

test("it has the version of the crates", () => {
  const [, version] =
    /^version = "(.*)"/m.exec(readFileSync(`${REPOSITORY}/Cargo.toml`, "utf8")) ?? [];
  assert.equal(manifest.version, version);
});

test("the example in its README prints what it says", () => {
  const readme = readFileSync(join(project, "node_modules/exportgate/README.md"), "utf8");
  const [, example = ""] = /```js\n(.*?)```/s.exec(readme) ?? [];
  const promised = Array.from(example.matchAll(/^console\.log.*\/\/ (.*)$/gm), ([, line]) => line);
  assert.deepEqual(run(process.execPath, write("readme.js", example)).trim().split("\n"), promised);
});

test("its types describe its answers, field for field", () => {
  // Real answers are written out as literals, in which the compiler finds any field too many or few.
  const writer = `
    import { readdirSync, readFileSync } from "node:fs";
    import { Fleet, locate } from "exportgate";
    const declare = (type, value) => console.log(\`(\${JSON.stringify(value)}) satisfies e.\${type};\`);
    console.log('import type * as e from "exportgate";');
    for (const name of readdirSync(process.argv[2])) {
      const source = { name, text: readFileSync(process.argv[2] + "/" + name, "utf8") };
      const fleet = Fleet.read([source]);
      declare("Finding[]", fleet.check());
      declare("TestReport[]", fleet.test(source));
      if (fleet.check().some(({ code }) => code === "invalid-object")) continue;
      const [decisions, matrix] = [fleet.decide(), fleet.matrix()];
      declare("Decisions", decisions);
      declare("Matrix", matrix);
      const cluster = decisions.clusters[0].name;
      declare("Rehearsed[]", fleet.rehearse({ ...source, cluster }));
      const object = { apiVersion: "exportgate.io/v1alpha1", kind: "ExportGuardrail" };
      const request = { uid: "1", operation: "CREATE", object };
      const review = { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request };
      declare("AdmissionReview", fleet.admit(review, { cluster }));
      for (const to of matrix.to.sites) {
        declare("ServiceAccess[]", fleet.matrixCell(matrix.from.sites[0], to));
      }
      for (const { namespace, name, cluster } of decisions.services) {
        declare("Explanation[]", fleet.explain(\`\${namespace}/\${name}@\${cluster}\`));
      }
    }
    for (const text of ${JSON.stringify(Object.values(OBSTACLES).map((each) => mesh(each)))}) {
      for (const fromWorkload of ["web/front", "web/unknown"]) {
        const call = { fromWorkload, to: "shop/cart", asIs: false };
        declare("WorkloadCall", call);
        declare("Verdict", Fleet.read([{ name: "mesh.yaml", text }]).reachFromWorkload(call));
      }
    }
    declare("Located[]", locate(["clusters/a/b.yaml", "Kustomization", "c"]));
    console.log("// @ts-expect-error");
    declare("Verdict", { allowed: "yes" });
  `;
  const answers = run(process.execPath, write("writer.js", writer), `${REPOSITORY}/tests/cases`);
  assert.match(answers, /satisfies e\.Explanation/);
  compile("--noEmit", write("answers.ts", answers));
});

test("a program for release 0.1.0 compiles, and gets the same answers", () => {
  const program = `
    import { Fleet } from "exportgate";
    import type {
      AdmissionRequest, AdmissionResponse, AdmissionReview, AdmitOptions, Call, CallStep,
      ClusterSettings, Cut, Decision, Decisions, EndpointVerdict, Explanation, ExportReason, Field,
      FieldChain, Finding, InheritedField, Level, Located, Matrix, MatrixAxis, MatrixSide,
      MatrixWindow, Options, Origin, Place, PodCall, Profile, ReachReason, Rehearsed, Related,
      Selection, ServiceAccess, Site, Source, Step, Tally, TestReport, Transport, Verdict, Writer,
    } from "exportgate";
    const fleet = Fleet.read([{ name: "a.yaml", text: ${JSON.stringify(mesh(OBSTACLES.hidden))} }]);
    const calls: Call[] = [{ from: "web", to: "shop/cart", port: 80 }, { from: "shop", to: "shop/cart" }];
    const fromPod: PodCall = { fromPod: "web/front-0", toHost: "example.com", protocol: "UDP" };
    for (const call of calls) {
      const { allowed, reason, because }: Verdict = fleet.reach(call);
      console.log(allowed, reason, because.map((place: Place) => place.file).join());
    }
  `;
  compile(write("old.ts", program));
  assert.equal(run(process.execPath, "old.js"), "false NotVisible a.yaml\ntrue Allowed a.yaml\n");
});

test("bundled for a browser, it works once init has been awaited", async (context) => {
  write("index.html", '<script type="module" src="./page.js"></script>');
  write(
    "page.js",
    `import { Fleet, init } from "exportgate";
    const sources = [{ name: "a.yaml", text: ${JSON.stringify(service("shop", "cart"))} }];
    try { Fleet.read(sources); } catch (error) { document.body.append(error.message); }
    await Promise.all([init(), init()]);
    document.body.append(": " + Fleet.read(sources).decide().services[0].reason);`,
  );
  const settings = { root: project, configFile: false, logLevel: "warn" } as const;
  await build(settings);
  const server = await preview({ ...settings, preview: { host: "127.0.0.1", port: 0 } });
  context.after(() => server.close());
  const browser = await launch();
  context.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(server.resolvedUrls?.local[0] ?? "");
  await shows(page.locator("body"), /`await init\(\)` first: NotRequested$/);
});
