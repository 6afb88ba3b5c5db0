// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Runs a function on a page of the Chromium that CHROMIUM names. Any error in the page fails it.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

export async function withPage(use, options = {}) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
  try {
    const page = await browser.newPage({ viewport: { width: 1440, height: 860 }, ...options });
    const errors = [];
    page.setDefaultTimeout(20000);
    page.on("pageerror", error => errors.push(error.stack));
    page.on("console", message => /Content Security/.test(message.text()) && errors.push(message.text()));
    page.on("dialog", dialog => { errors.push(`a script ran: ${dialog.message()}`); dialog.dismiss(); });
    page.on("request", request => /^http:\/\/127\.0\.0\.1:/.test(request.url()) || errors.push(request.url()));
    try {
      await use(page);
    } finally {
      assert.deepEqual(errors, []);
    }
  } finally {
    await browser.close();
  }
}

export const mapDrawn = page => page.locator("#stage[data-drawn]:not([data-drawn='0'])").waitFor();
