// How the page shows a verdict: its headline, its steps and what it cannot vouch for.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import type { Locator, Page } from "playwright-core";
import {
  button,
  counts,
  editor,
  paste,
  shows,
  startPlayground,
  startWith,
  tab,
  violations,
} from "./browser.ts";
import { mesh, OBSTACLES } from "./inputs.ts";

const playground = await startPlayground();
after(() => playground.close());

async function call(page: Page, ...obstacles: string[]): Promise<Locator> {
  await startWith(page, mesh(...obstacles));
  await tab(page, "Try a call").click();
  await page.getByRole("radio", { name: "From a workload" }).check();
  await page.getByLabel("From workload").fill("web/front");
  await page.getByLabel("To Service").fill("shop/cart");
  return page.locator(".verdict");
}

test("a denial shows each step, what to change, and the way to the deciding line", () =>
  playground.use(async (page) => {
    const verdict = await call(page, OBSTACLES.denial);
    await shows(verdict, /^Refused AuthorizationPolicy .* export ok .* ingress ok/);
    await shows(verdict, /authorization no .* Help: .* Enforced: yes/);
    await page
      .locator(".call-steps > li", { hasText: /^authorization/ })
      .getByRole("button")
      .click();
    await shows(page.locator(".cm-focused .cm-activeLine"), /action: DENY/);
  }));

test("a plain “Allowed” is kept for a call of which everything was judged", () =>
  playground.use(async (page) => {
    const verdict = await call(page);
    const headline = verdict.locator(".headline");
    await shows(headline, /^Allowed$/);

    await paste(editor(page), mesh(OBSTACLES.cilium));
    await shows(headline, /^Allowed as far as checked$/);
    await shows(verdict, /Not checked: CiliumNetworkPolicy$/);

    await paste(editor(page), mesh(OBSTACLES.cilium, OBSTACLES.path));
    await shows(headline, /^Allowed if .*\/<b>items<\/b>/);
    await shows(verdict, /authorization unknown .* Not checked: CiliumNetworkPolicy$/);
    await counts(verdict.locator("b"), 0);
  }));

test("“As is” shows a call that policy only prescribes against, from any kind of caller", () =>
  playground.use(async (page) => {
    const verdict = await call(page, OBSTACLES.hidden);
    const asIs = page.getByRole("checkbox", { name: /^As is/ });
    await shows(verdict, /^Refused NotVisible .* Enforced: no/);
    await asIs.check();
    await shows(verdict, /^Allowed Deployment web\/front may call/);

    await page.getByRole("radio", { name: "From a namespace" }).check();
    await page.getByLabel("From", { exact: true }).fill("web");
    await shows(verdict, /^Allowed web /);
    await asIs.uncheck();
    await shows(verdict, /^Refused NotVisible/);
  }));

for (const colorScheme of ["light", "dark"] as const) {
  test(`in ${colorScheme}, an unknown workload gets a warning, and axe finds no fault`, () =>
    playground.use(
      async (page) => {
        const verdict = await call(page, OBSTACLES.path);
        await page.getByLabel("From workload").fill("web/frnt");
        await shows(verdict.locator(".warning"), /no workload web\/frnt; did you mean front\?/);
        await shows(verdict, /^Allowed if /);
        assert.deepEqual(await violations(page), []);
      },
      { colorScheme },
    ));
}

test("the matrix tells an uncertain call, and one not wholly checked, from an allowed one", () =>
  playground.use(async (page) => {
    await startWith(page, mesh(OBSTACLES.path));
    await tab(page, "Who reaches what").click();
    const cell = button(page, /^web@local to shop@local/);
    const why = page.getByRole("region", { name: "Why" });
    await cell.click();
    await shows(cell, /^1\/1\*$/);
    await shows(why, /cart On conditions .* only if .*items/);

    await paste(editor(page), mesh(OBSTACLES.cilium));
    await shows(why, /cart Allowed as far as checked .* Not checked: CiliumNetworkPolicy/);
    await paste(editor(page), mesh(OBSTACLES.isolation));
    await shows(why, /cart Refused .* NetworkPolicy/);
    await paste(editor(page), mesh(OBSTACLES.denial.replace("DENY", "REFUSE")));
    await shows(page.locator(".view .warning"), /an object is invalid/);
  }));
