// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/** The panel on the path between two hosts. */
import { get } from "./api.js";
import { cableButton, linkBadge, rateText } from "./details.js";
import { button, byId, counted, element, fill, percent, reason } from "./dom.js";

/** @typedef {import("./details.js").Page} Page */

/** @param {Page} page @param {Place} place */
const stop = (page, place) =>
  element("li.stop", button("link", () => page.choose({ node: place.node, port: 0 }), place.name));

/** @param {Page} page @param {Link} link */
function hop(page, link) {
  const notes = [rateText(link.rate), link.load >= 0.001 && percent(link.load),
    link.errors && counted(link.errors, "error")].filter(Boolean).join(" · ");
  const badge = linkBadge(link);
  return element("li.hop",
    button("link", () => page.choose({ node: link.from.node, port: link.from.port }),
      `port ${link.from.port} → ${link.to.port}`),
    element("span.faint", notes), !badge.matches(".good") && badge, page.cables && cableButton(link, "small"));
}

/**
 * @param {Page} page
 * @param {{from: string, to: string} | null} ends
 * @returns {Promise<Link[]>} the links to draw
 */
export async function showPath(page, ends) {
  if (!ends) {
    fill(byId("hops"), element("p.empty", "Name two hosts to see which cables join them."));
    return [];
  }
  try {
    /** @type {Path} */
    const path = await get("path", ends);
    const rate = path.gbps ? ` · ${path.gbps} Gb/s · MTU ${path.mtu}` : "";
    fill(byId("hops"),
      element("p.summary",
        element(`span.badge.${path.reachable ? "good" : "critical"}`, path.reachable ? "reachable" : "no path"),
        path.fault ?? counted(path.links.length, "link") + rate),
      element("ol", stop(page, path.from), ...path.links.flatMap(link => [hop(page, link), stop(page, link.to)])));
    return path.links;
  } catch (error) {
    fill(byId("hops"), element("p.empty", reason(error)));
    return [];
  }
}
