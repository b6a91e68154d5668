// The user's dumps and folders end up in the clusters that they are from.

import { join } from "node:path";
import { after, test } from "node:test";
import {
  button,
  counts,
  drop,
  editor,
  notice,
  pick,
  rows,
  shows,
  startPlayground,
  startWith,
} from "./browser.ts";
import { folderOf, service } from "./inputs.ts";

const playground = await startPlayground();
after(() => playground.close());

const folder = folderOf({
  "clusters/east/dump.yaml": service("shop", "cart"),
  "clusters/west/dump.yaml": service("shop", "vat"),
  "clusters/north/dump.yaml": service("shop", "tax"),
});
const [east, west, north] = ["east", "west", "north"].map((name) =>
  join(folder, "clusters", name),
) as [string, string, string];
const EAST_AND_WEST =
  /^shop\/cart east No \w+ every namespace any shop\/vat west No \w+ every namespace any$/;

test("a second dump is a second cluster, even if it is pasted while the path has the focus", () =>
  playground.use(async (page) => {
    await startWith(page, service("shop", "cart"));
    await button(page, "New cluster").click();
    await counts(page.locator(".file-bar input:focus"), 1);
    await page.keyboard.type("west");
    await page.evaluate((text) => navigator.clipboard.writeText(text), service("shop", "vat"));
    await page.keyboard.press("ControlOrMeta+v");
    await shows(rows(page), /^shop\/cart local No \w+ every namespace any shop\/vat west /);
    await shows(editor(page), /name: vat/);
  }));

test("folders that are dropped together are clusters, unless the user says otherwise", () =>
  playground.use(async (page) => {
    await drop(page, east, west);
    await shows(rows(page), EAST_AND_WEST);
    await button(page, "They are one cluster").click();
    await shows(page.locator(".overview"), /^2 Services in 1 cluster/);
  }));

test("so are folders that are laid out alike, and are dropped in turn", () =>
  playground.use(async (page) => {
    await drop(page, east);
    await counts(rows(page), 1);
    await drop(page, west);
    await shows(rows(page), EAST_AND_WEST);
    await drop(page, north);
    await shows(page.locator(".overview"), /^3 Services in 3 clusters/);
  }));

test("dumps of one name are clusters, though the dialog tells no path", () =>
  playground.use(async (page) => {
    for (const [index, cluster] of [east, west, north].entries()) {
      await pick(page, join(cluster, "dump.yaml"));
      await shows(
        page.locator(".overview"),
        new RegExp(`^${index + 1} Services? in ${index + 1} `),
      );
    }
    await shows(notice(page), /cluster-3/);
    await pick(page, join(west, "dump.yaml"));
    await shows(notice(page), /^Opened 1 file\. (?!.*cluster-4)/);
  }));

test("a folder from the dialog keeps its clusters", () =>
  playground.use(async (page) => {
    const [dialog] = await Promise.all([
      page.waitForEvent("filechooser"),
      button(page, "Open folder").click(),
    ]);
    await dialog.setFiles(folder);
    await shows(page.locator(".overview"), /^3 Services in 3 clusters/);
  }));

test("a Helm chart is named as not rendered, and the rest is decided", () =>
  playground.use(async (page) => {
    await drop(
      page,
      folderOf({
        "cart.yaml": service("shop", "cart"),
        "chart/Chart.yaml": "apiVersion: v2\nname: vat\n",
        "chart/templates/service.yaml": service("shop", "{{ .Release.Name }}"),
      }),
    );
    await counts(rows(page), 1);
    await shows(
      page.locator(".problems"),
      /1 warning .*chart \S+\/chart: .* add the output of helm template/,
    );
  }));

test("a HelmRelease is named as not rendered", () =>
  playground.use(async (page) => {
    const release =
      "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: vat, namespace: shop}}";
    await drop(page, folderOf({ "cart.yaml": service("shop", "cart"), "vat.yaml": release }));
    await counts(rows(page), 1);
    await shows(
      page.locator(".problems"),
      /1 warning .*HelmRelease shop\/vat: only the command line/,
    );
  }));
