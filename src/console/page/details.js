// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/** The panel on the chosen node or port. */
import { get, post } from "./api.js";
import { ask, button, byId, element, facts, fill, input, label, percent, reason } from "./dom.js";
import { toneOf } from "./draw.js";
import { plot } from "./plot.js";

/** @typedef {{choose: (choice: Choice) => void, trace: (end: string, name: string) => void, cables: boolean}} Page */

/** @param {Rate | null} rate */
export const rateText = rate => (rate ? `${rate.width}x ${rate.speed}` : "");

/** @param {Link} link */
const isImpaired = link => Number(link.rate?.gbps) < Number(link.due_rate?.gbps);

/** @param {Link | null} link */
export const linkBadge = link => (link
  ? element(`span.badge.${toneOf(link, isImpaired(link))}`,
    link.state === "active" && isImpaired(link) ? "impaired" : link.state)
  : element("span.badge", "no cable"));

/** @param {Place} place @param {string} what @param {object} [body] */
const change = (place, what, body) => post(`ports/${place.node}:${place.port}/${what}`, body);

/** @param {Link} link @param {string} style */
export function cableButton(link, style) {
  const action = link.rate ? "pull" : "restore";
  return button(style, () => change(link.from, "cable", { action }), link.rate ? "Pull cable" : "Restore cable");
}

/** @param {Port} port */
async function disable(port) {
  if (await ask("Disable", element("h3", `Disable ${label(port)}?`),
    element("p.faint", "Its link goes down, and stays down until the port is enabled."))) {
    await change(port, "mode", { mode: "disabled" });
  }
}

/** @param {Page} page @param {SubnetNode} node */
const pathButtons = (page, node) => node.type === "switch" ? [] : [
  button("", () => page.trace("from", node.name), "Path from here"),
  button("", () => page.trace("to", node.name), "Path to here"),
];

/** @param {Page} page @param {Place} place @param {string} text */
const portLink = (page, place, text) => button("link", () => page.choose({ node: place.node, port: place.port }), text);

/** @param {Page} page @param {SubnetNode} node */
function nodeFacts(page, node) {
  const row = (/** @type {Port} */ port) => element("tr", ...[
    portLink(page, port, `Port ${port.port}`), port.link && portLink(page, port.link.to, label(port.link.to)),
    rateText(port.link?.rate ?? null), linkBadge(port.link)].map(cell => element("td", cell)));
  return [
    element("div.title", element("h3", node.name),
      element(`span.badge.${node.present ? "wire" : "critical"}`, node.present ? node.type : "unreachable")),
    element("dl.facts", ...facts([["Description", node.description], ["GUID", node.guid],
      ["LID", node.lid > 0 && `${node.lid}`]])),
    element("div.actions", ...pathButtons(page, node)),
    element("table", element("tr", ...["", "Cabled to", "Rate", "State"].map(text => element("th", text))),
      ...node.ports.map(row)),
  ];
}

/** @param {Page} page @param {SubnetNode} node @param {Port} port */
function portFacts(page, node, port) {
  const link = port.link, normal = port.mode === "normal";
  return [
    element("div.title", element("h3", button("link", () => page.choose({ node: port.node, port: 0 }), port.name),
      ` port ${port.port}`), linkBadge(link)),
    element("dl.facts", ...facts([
      ["Cabled to", link && portLink(page, link.to, label(link.to))],
      ["Rate", link?.rate && `${rateText(link.rate)}, ${link.rate.gbps} Gb/s${
        isImpaired(link) ? `; should be ${rateText(link.due_rate)}` : ""}`],
      ["Load", link?.rate && percent(link.load)],
      ["GUID", port.guid], ["LID", Number(port.lid) > 0 && `${port.lid}`], ["MTU", port.mtu > 0 && `${port.mtu}`],
      ["P_Keys", port.pkeys.join(", ")], ["Times down", port.link_downs > 0 && `${port.link_downs}`]])),
    element("div.actions", link && page.cables && link.state !== "disabled" && cableButton(link, ""),
      !normal && button("", () => change(port, "mode", { mode: "normal" }), "Enable"),
      normal && link?.rate && button("", () => change(port, "mode", { mode: "drained" }), "Drain"),
      normal && node.type === "switch" && button("", () => disable(port), "Disable"),
      link?.state === "down" && button("", () => change(port, "forget"), "Forget"),
      ...pathButtons(page, node)),
  ];
}

/** @param {Choice} choice */
async function showCounters(choice) {
  /** @type {{history: Sample[], totals: Record<string, number> | null}} */
  const { history, totals } = await get(`ports/${choice.node}:${choice.port}/counters`, { span: input("span").value });
  byId("plots").hidden = false;
  plot("traffic-plot", history, [["second", each => 8 * each.received_bytes_per_s],
    ["accent", each => 8 * each.sent_bytes_per_s]], "b/s", 1e6);
  plot("error-plot", history, [["critical", each => each.errors]], "", 2);
  fill(byId("totals"), ...facts(Object.entries(totals ?? {})
    .map(([name, value]) => [name, value > 0 && value.toLocaleString("en")])));
}

/** @param {Page} page @param {Choice | null} choice */
export async function showDetails(page, choice) {
  if (!choice?.port) byId("plots").hidden = true;
  if (!choice) {
    fill(byId("facts"), element("p.empty", "Choose a node, a link or a problem."));
    return;
  }
  try {
    /** @type {SubnetNode} */
    const node = await get(`nodes/${choice.node}`), port = node.ports[choice.port - 1];
    fill(byId("facts"), ...(port ? portFacts(page, node, port) : nodeFacts(page, node)));
    if (port) await showCounters(choice);
  } catch (error) {
    fill(byId("facts"), element("p.empty", reason(error)));
  }
}
