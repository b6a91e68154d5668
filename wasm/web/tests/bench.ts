// Measures the page's weight, and how it keeps up with typing in a dump of 5,000 Services.

import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { editor, eventually, firstLoad, settled, startPlayground, startWith } from "./browser.ts";
import { largeDump } from "./inputs.ts";

const KEYS = 40;

// For each key: the time to the next frame, and the time until the results are those of the text.
const PROBE = `
  const results = document.querySelector(".results");
  const times = (window.times = { frame: [], results: [] });
  let pressed;
  addEventListener("keydown", (event) => {
    pressed = event.timeStamp;
    requestAnimationFrame(() => setTimeout(() => times.frame.push(performance.now() - event.timeStamp)));
  }, true);
  new MutationObserver(() => {
    if (results.ariaBusy === "false") times.results.push(performance.now() - pressed);
  }).observe(results, { attributeFilter: ["aria-busy"] });
`;

function report(what: string, times: number[]): void {
  const sorted = times.toSorted((a, b) => a - b).map(Math.round);
  console.log(
    `${what}: median ${sorted[sorted.length >> 1] ?? 0} ms, worst ${sorted.at(-1) ?? 0} ms`,
  );
}

const playground = await startPlayground();
try {
  await playground.use(async (page) => {
    console.log(`first load: ${Math.round(firstLoad(playground.served) / 1000)} kB with gzip`);
    const dump = largeDump();
    console.log(`dump: 5,000 Services, ${(dump.length / 1e6).toFixed(1)} MB`);
    await startWith(page, `${dump}# `);
    await editor(page).focus();
    await page.evaluate(PROBE);
    const taken = (name: string): Promise<number[]> => page.evaluate(`times.${name}.splice(0)`);

    for (let key = 0; key < 10; key++) {
      await page.keyboard.press("x");
      await eventually(async () =>
        assert.equal(await page.evaluate("times.results.length"), key + 1),
      );
      await pause(200);
    }
    report("from a key to new results", await taken("results"));

    // At this pace every key arrives while the worker is evaluating an earlier one.
    await taken("frame");
    await page.keyboard.type("x".repeat(KEYS), { delay: 150 });
    await settled(page);
    report("from a key to the next frame, while evaluating", await taken("frame"));
  });
} finally {
  await playground.close();
}
