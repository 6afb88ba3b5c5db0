// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// node time-map.js URL: prints the ms from navigation to a drawn map, and for a step of zoom.
import { mapDrawn, withPage } from "./browser.js";

await withPage(async page => {
  // Reading a pixel makes the browser finish the drawing that it has queued.
  const finish = `document.querySelector("#fabric").getContext("2d").getImageData(0, 0, 1, 1)`;
  await page.goto(process.argv[2], { waitUntil: "commit" });
  await mapDrawn(page);
  const drawn = await page.evaluate(`${finish}, performance.now()`);
  const zoom = await page.evaluate(`(async () => {
    const start = performance.now();
    document.querySelector("#zoom-in").click();
    await new Promise(requestAnimationFrame);
    ${finish};
    return performance.now() - start;
  })()`);
  console.log(JSON.stringify({ drawn, zoom }));
});
