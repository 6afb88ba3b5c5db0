// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// node console.js URL TOKEN NAME: uses the page as an operator would. NAME is a hostile switch's.
import assert from "node:assert/strict";
import { mapDrawn, withPage } from "./browser.js";

const [url, token, hostile] = process.argv.slice(2);

await withPage(async page => {
  const shows = (selector, text) => page.locator(selector).filter({ hasText: text }).first().waitFor();
  const click = (name, within = "body") => page.locator(within).getByRole("button", { name, exact: true }).click();
  const picture = id => page.locator(id).evaluate(canvas => canvas.toDataURL());
  const repainted = (id, before) =>
    page.waitForFunction(([name, old]) => document.querySelector(name).toDataURL() !== old, [id, before]);
  const find = async text => {
    await page.keyboard.press("/");
    await page.keyboard.type(text);
    await page.keyboard.press("Enter");
  };

  await page.goto(url);
  await mapDrawn(page);
  await shows("#health", "Healthy");

  await find("h1");
  await shows("#facts h3", /^h1$/);
  await click("Path from here");
  await page.keyboard.type("h7");
  await page.keyboard.press("Enter");
  await shows("#hops", "4 links");
  const spine = await page.locator(".stop").nth(2).textContent();
  const [fabric, marks] = [await picture("#fabric"), await picture("#marks")];

  await click("Pull cable", ".hop >> nth=1");
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await shows("#problems", new RegExp(`${spine}:\\d to leaf0:\\d is down`));
  await shows("#health", "Degraded: 1 problem");
  await page.locator(".stop").nth(2).filter({ hasNotText: spine }).waitFor();
  await shows("#hops", "4 links");
  await shows("#events", "routes repaired");
  await repainted("#fabric", fabric);
  await repainted("#marks", marks);

  await page.keyboard.press("n");
  await shows("#facts h3", `${spine} port`);
  await page.locator("#traffic-plot").waitFor();
  await click("Restore cable", "#facts");
  await shows("#health", "Healthy");

  await page.keyboard.press("m");
  await page.keyboard.press("ArrowDown");
  await shows("#facts h3", /^leaf\d$/);
  const light = await picture("#fabric");
  await page.keyboard.press("t");
  await repainted("#fabric", light);
  assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");

  await find("script");
  await shows("#facts h3", hostile);
  await click("Port 1");
  await click("Drain");
  await shows("#problems", hostile);
  await shows("#events", hostile);
  assert.equal(await page.locator("body script, main img").count(), 0);

  await page.getByRole("tab", { name: "Storage" }).click();
  await shows("#targets", "h5 target 1");
  await page.getByLabel("Host", { exact: true }).fill("h1");
  await page.getByLabel("Target", { exact: true }).fill("h5");
  await page.keyboard.press("Enter");
  await shows("#question", "Default (0x7fff), full → limited");
  await click("Apply");
  await shows(".association", "h1:1");

  await page.evaluate(() => sessionStorage.clear());
  await page.goto("about:blank");
  await page.goto(`${url}/#token=${token}`);
  await click("Sweep");
  await shows("#events", "a full sweep");
  assert.equal(page.url(), `${url}/`);
});
console.log("the page works");
