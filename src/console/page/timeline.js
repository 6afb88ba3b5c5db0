// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/** Events: a list with the newest first, and a strip that shows when they came. */
import { button, byId, colour, element, fill, surface } from "./dom.js";

export const EVENTS_KEPT = 200;

/** @type {Record<string, string>} */
const TONES = {
  "link-down": "critical", "node-down": "critical", "duplicate-guid": "critical", problem: "warning",
  flapping: "warning", trap: "warning", "link-up": "good", "node-up": "good", routes: "accent",
  policy: "notice", storage: "notice", operator: "notice",
};

/** @param {SubnetEvent[]} events the oldest first */
export function drawTicks(events) {
  const { pen, width, height } = surface("ticks"), now = Date.now();
  const start = Math.min(events[0]?.time_ms ?? now, now - 60000), end = Math.max(events.at(-1)?.time_ms ?? now, now);
  const x = d3.scaleTime([start, end], [30, width - 6]);
  const format = d3.timeFormat(end - start > 864e5 ? "%b %d %H:%M" : "%H:%M:%S");
  pen.fillStyle = colour("line");
  pen.fillRect(0, 21, width, 1);
  pen.fillStyle = colour("faint");
  for (const time of x.ticks(width / 160)) {
    if (x(time) < width - 30) pen.fillText(format(time), x(time), height - 9);
  }
  for (const tone of ["wire", "accent", "notice", "good", "warning", "critical"]) {
    pen.fillStyle = colour(tone);
    for (const event of events.filter(each => (TONES[each.kind] ?? "wire") === tone)) {
      pen.fillRect(x(event.time_ms) - 1.5, 7, 3, 14);
    }
  }
}

/** @param {SubnetEvent[]} events the oldest first @param {(choice: Choice) => void} choose */
export function showEvents(events, choose) {
  const clock = d3.timeFormat("%H:%M:%S.%L"), date = d3.timeFormat("%b %d %H:%M:%S");
  const today = new Date().setHours(0, 0, 0, 0);
  fill(byId("events"), ...[...events].reverse().map(event => element("li",
    button("", () => event.node && choose({ node: event.node, port: event.port }),
      element("time", (event.time_ms < today ? date : clock)(event.time_ms)),
      element(`span.badge.${TONES[event.kind] ?? ""}`, event.kind),
      event.text.replace(/" \(0x[0-9a-f]{16}\)/g, '"')))));
  drawTicks(events);
}
