// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/** Follows the console's stream, keeps each part of the page up to date, and takes the keys. */
import { get, post, serial, takeToken } from "./api.js";
import { showDetails } from "./details.js";
import { attempt, button, byId, counted, element, fill, input, toast } from "./dom.js";
import { buildGraph } from "./layout.js";
import { FabricMap } from "./map.js";
import { showPath } from "./path.js";
import { startSearch } from "./search.js";
import { changeStorage, showStorage } from "./storage.js";
import { EVENTS_KEPT, drawTicks, showEvents } from "./timeline.js";

const PROBLEMS_SHOWN = 200;
const SILENCE_MS = 15000; // three of the stream's heartbeats
const RETRY_MS = 2000;

/** @type {Status | null} */ let status = null;
/** @type {SubnetEvent[]} */ let events = [];
/** @type {Problem[]} */ let problems = [];
/** @type {{from: string, to: string} | null} */ let ends = null;
let problemIndex = -1, lastTraffic = "";

const page = { choose, trace, cables: false };
const map = new FabricMap(choose);
const tabs = [...byId("tabs").querySelectorAll("button")];

const updateDetails = serial(() => showDetails(page, map.choice));
const updatePath = serial(async () => {
  map.path = await showPath(page, ends);
  map.mark();
});
const updateEvents = serial(async () => {
  await new Promise(requestAnimationFrame);
  showEvents(events, choose);
});

/** @param {string} name */
function openTab(name) {
  for (const tab of tabs) {
    const panel = byId(`${tab.getAttribute("aria-controls")}`);
    panel.hidden = panel.id !== name;
    tab.ariaSelected = `${!panel.hidden}`;
  }
  if (name === "details") updateDetails();
  if (name === "storage") attempt(showStorage);
}

/** @param {Choice | null} choice */
function choose(choice) {
  map.choice = choice;
  map.mark();
  if (choice) map.reveal(choice.node);
  if (choice) openTab("details");
  else updateDetails();
}

/** @param {string} end "from" or "to" @param {string} name */
function trace(end, name) {
  const other = input(end === "from" ? "to" : "from");
  input(end).value = name;
  openTab("path");
  if (other.value) /** @type {HTMLFormElement} */ (byId("path-form")).requestSubmit();
  else other.focus();
}

/** @param {Problem | undefined} problem */
function visit(problem) {
  if (problem?.node) choose({ node: problem.node, port: problem.at?.port ?? 0 });
}

/** @param {string} tone @param {string} text */
function showHealth(tone, text) {
  Object.assign(byId("health"), { className: tone, textContent: text });
  document.title = `${text} · Weft`;
  document.body.classList.toggle("offline", !status);
}

/** @param {Status} now */
function showStatus({ health, problems: counts, manager, subnet }) {
  const count = counted(counts.critical + counts.warning, "problem");
  showHealth(health, { healthy: "Healthy", degraded: `Degraded: ${count}`, critical: `Critical: ${count}` }[health]
    ?? `Manager is ${manager.state}`);
  const figures = subnet ? [
    ["hosts", subnet.hosts], ["switches", subnet.switches],
    ["links active", `${subnet.links.active.toLocaleString("en")} / ${subnet.links.total.toLocaleString("en")}`],
    ["last repair", manager.repairs ? `${(1000 * manager.last_repair_s).toFixed(1)} ms` : "–"],
  ] : [];
  fill(byId("figures"), ...figures.map(([name, value]) =>
    element("div", element("dt", `${name}`), element("dd", value.toLocaleString("en")))));
}

async function updateProblems() {
  const answer = await get("problems", { limit: `${PROBLEMS_SHOWN}` });
  problems = answer.problems;
  byId("problem-count").textContent = Object.entries(status?.problems ?? {}).filter(([, count]) => count)
    .map(([severity, count]) => (severity === "critical" ? `${count} critical` : counted(count, severity)))
    .concat(answer.total > problems.length ? [`the worst ${problems.length} are listed`] : []).join(" · ");
  fill(byId("problems"), !problems.length && element("li.empty", "None. Every link is as it should be."),
    ...problems.map(problem => element("li", button("", () => visit(problem),
      element(`span.badge.${problem.severity}`, problem.kind.replace("-", " ")),
      problem.text.replace(/^the /, "The ")))));
}

/** @param {number} generation */
async function updateMap(generation) {
  const graph = map.graph && map.graph.generation >= generation ? map.graph : buildGraph(await get("map"));
  const traffic = await get("traffic"), text = JSON.stringify(traffic);
  if (graph === map.graph && text === lastTraffic) return;
  lastTraffic = text;
  for (const edge of graph.edges) if (edge) Object.assign(edge, { load: 0, errors: 0, rising: false });
  for (const [index, load, errors, rising] of traffic.generation === graph.generation ? traffic.links : []) {
    Object.assign(graph.edges[index] ?? {}, { load, errors, rising });
  }
  map.graph = graph;
  map.redraw();
}

const update = serial(async () => {
  if (!status) return;
  page.cables = status.cable_actions;
  showStatus(status);
  drawTicks(events);
  if (status.subnet) {
    await Promise.all([updateMap(status.generation), updateProblems(), updatePath(),
      !byId("details").hidden && updateDetails(), !byId("storage").hidden && showStorage()]);
  } else {
    map.graph = null;
    map.redraw();
    problems = [];
    byId("problem-count").textContent = "";
    fill(byId("problems"), element("li.empty", "Only the master knows the subnet."));
  }
});

/** Follows the stream until it fails or falls silent. */
async function follow() {
  events = (await get("events", { limit: `${EVENTS_KEPT}` })).events;
  updateEvents();
  // A manager that has restarted counts its generations afresh.
  if (map.graph) map.graph.generation = -1;
  const stream = new EventSource(`api/v1/events/stream?after=${events.at(-1)?.id ?? 0}`);
  let watchdog = 0;
  await new Promise(end => {
    stream.onerror = end;
    stream.addEventListener("event", message => {
      events = [...events.slice(1 - EVENTS_KEPT), JSON.parse(message.data)];
      updateEvents();
    });
    stream.addEventListener("status", message => {
      clearTimeout(watchdog);
      watchdog = setTimeout(end, SILENCE_MS);
      status = JSON.parse(message.data);
      if (!document.hidden) attempt(update);
      else if (status) showStatus(status);
    });
  });
  stream.close();
}

/** @param {string} theme */
function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  map.redraw();
  drawTicks(events);
  updateDetails();
}

function switchTheme() {
  const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem("theme", theme);
  setTheme(theme);
}

function clear() {
  ends = null;
  choose(null);
  updatePath();
}

const showKeys = () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal();

/** @type {Record<string, () => unknown>} */
const KEYS = {
  "/": () => byId("search").focus(),
  n: () => visit(problems[problemIndex = (problemIndex + 1) % (problems.length || 1)]),
  p: () => { openTab("path"); input("from").select(); },
  m: () => byId("marks").focus(),
  1: () => map.setMode("state"),
  2: () => map.setMode("load"),
  3: () => map.setMode("errors"),
  "+": () => map.zoomBy(2),
  "=": () => map.zoomBy(2),
  "-": () => map.zoomBy(0.5),
  0: () => map.zoomBy(0),
  t: switchTheme,
  "?": showKeys,
  Escape: clear,
};

/** @type {Record<string, () => unknown>} */
const CLICKS = {
  sweep: () => post("sweep").then(() => toast("A full sweep has started.")),
  reload: () => post("reload").then(() => toast("The policy has been read again.")),
  swap: () => {
    const from = input("from").value;
    input("from").value = input("to").value;
    trace("to", from);
  },
  theme: switchTheme,
  help: showKeys,
  "zoom-in": KEYS["+"],
  "zoom-out": KEYS["-"],
  "zoom-fit": KEYS[0],
};

function listen() {
  for (const [id, action] of Object.entries(CLICKS)) byId(id).onclick = () => attempt(action);
  for (const tab of tabs) tab.onclick = () => openTab(`${tab.getAttribute("aria-controls")}`);
  for (const each of byId("modes").querySelectorAll("button")) each.onclick = () => map.setMode(`${each.dataset.mode}`);
  byId("span").onchange = updateDetails;
  byId("path-form").onsubmit = () => {
    ends = { from: input("from").value.trim(), to: input("to").value.trim() };
    updatePath();
    return false;
  };
  byId("storage-form").onsubmit = () => {
    attempt(() => changeStorage("allow", input("target").value.trim(), input("host").value.trim()));
    return false;
  };
  document.onvisibilitychange = () => attempt(update);
  window.onhashchange = takeToken;
  document.onkeydown = event => {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.ctrlKey || event.metaKey || event.altKey || target.closest("dialog[open]")) return;
    if (target.matches("input, select")) {
      if (event.key === "Escape") target.blur();
    } else if (Object.hasOwn(KEYS, event.key)) {
      event.preventDefault();
      KEYS[event.key]();
    }
  };
}

takeToken();
listen();
startSearch(choose);
openTab("details");
setTheme(localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"));
for (;;) {
  await follow().catch(() => {});
  status = null;
  showHealth("critical", "No contact with the manager");
  await new Promise(resolve => setTimeout(resolve, RETRY_MS));
}
