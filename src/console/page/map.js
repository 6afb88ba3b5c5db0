// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/** The map as a control: zooming, pointing, keys, and the marks that lie over the subnet. */
import { byId, colour, counted, element, fill, percent, surface } from "./dom.js";
import { BOX_HEIGHT, MARGIN, along, paint, place, plate, strokeEdge } from "./draw.js";
import { edgeAt, neighbours } from "./layout.js";

/** @type {Record<string, string[][]>} */
const LEGENDS = {
  state: [["wire", "active"], ["warning", "impaired"], ["critical", "down"], ["notice", "out of service"]],
  load: [["wire", "idle"], ["low", "light"], ["middle", "half"], ["high", "full"]],
  errors: [["wire", "none"], ["warning", "earlier"], ["critical", "rising"]],
};

/** @param {Point} point @param {Point} a @param {Point} b */
function distanceToLine(point, a, b) {
  const dx = b.x - a.x, dy = b.y - a.y;
  const t = Math.max(0, Math.min(1, ((point.x - a.x) * dx + (point.y - a.y) * dy) / (dx * dx + dy * dy || 1)));
  return Math.hypot(a.x + t * dx - point.x, a.y + t * dy - point.y);
}

/** @param {Point} point @param {Edge} edge */
function distanceToEdge(point, edge) {
  const pieces = edge.a.y === edge.b.y ? 12 : 1;
  let least = Infinity;
  for (let i = 0; i < pieces; i++) {
    least = Math.min(least, distanceToLine(point, along(edge, i / pieces), along(edge, (i + 1) / pieces)));
  }
  // Among thousands, the link that stands out is the one that is meant.
  return edge.state !== "active" || edge.degraded || edge.rising ? least - 3 : least;
}

/** @param {Vertex | Edge} thing */
function describe(thing) {
  if ("guid" in thing) return thing.name + (thing.hosts.length ? ` · ${counted(thing.hosts.length, "host port")}` : "");
  return [`${thing.a.name}:${thing.portA} – ${thing.b.name}:${thing.portB}`, thing.state,
    thing.degraded && "narrow or slow", thing.load >= 0.001 && `${percent(thing.load)} load`,
    thing.errors && counted(thing.errors, "error")].filter(Boolean).join(" · ");
}

export class FabricMap {
  /** @type {Graph | null} */ graph = null;
  /** @type {Choice | null} */ choice = null;
  /** @type {Link[]} */ path = [];
  /** @type {import("./draw.js").Scene | null} */ #scene = null;
  /** @type {Vertex | Edge | undefined} */ #hovered;
  #mode = "state";
  #due = false;
  #canvas = byId("marks");
  #zoom = d3.zoom();

  /** @param {(choice: Choice | null) => void} choose */
  constructor(choose) {
    d3.select(this.#canvas).call(this.#zoom.on("zoom", () => this.redraw()));
    new ResizeObserver(() => this.redraw()).observe(this.#canvas);
    this.#canvas.onpointermove = event => this.#hover(event.buttons ? undefined : event);
    this.#canvas.onpointerleave = () => this.#hover();
    this.#canvas.onclick = event => {
      const thing = this.#thingAt({ x: event.offsetX, y: event.offsetY });
      if (!thing || "guid" in thing) choose(thing ? { node: thing.guid, port: 0 } : null);
      else choose(thing.cell ? { node: thing.b.guid, port: thing.portB } : { node: thing.a.guid, port: thing.portA });
    };
    this.#canvas.onkeydown = event => {
      const next = event.key.startsWith("Arrow") && this.#step(event.key);
      if (next) choose({ node: next.guid, port: 0 });
      return !next;
    };
    this.setMode("state");
  }

  /** @param {string} mode */
  setMode(mode) {
    this.#mode = mode;
    for (const each of byId("modes").querySelectorAll("button")) each.ariaPressed = `${each.dataset.mode === mode}`;
    fill(byId("legend"), ...LEGENDS[mode].map(([tone, text]) => element(`li.key.${tone}`, text)));
    this.redraw();
  }

  /** @param {number} factor 0 shows everything */
  zoomBy(factor) {
    const canvas = d3.select(this.#canvas), chosen = this.choice && this.graph?.byGuid.get(this.choice.node);
    if (factor) canvas.call(this.#zoom.scaleBy, factor, chosen ? [chosen.x, 0] : undefined);
    else canvas.call(this.#zoom.transform, d3.zoomIdentity);
  }

  /** Brings a node into view, if it is not.
   * @param {string} guid */
  reveal(guid) {
    const vertex = this.graph?.byGuid.get(guid);
    if (!vertex || (vertex.x >= MARGIN && vertex.x <= this.#canvas.clientWidth)) return;
    d3.select(this.#canvas).call(this.#zoom.translateTo, d3.zoomTransform(this.#canvas).invertX(vertex.x), 0);
  }

  redraw() {
    if (this.#due) return;
    this.#due = true;
    requestAnimationFrame(() => {
      this.#due = false;
      const { pen, width, height } = surface("fabric");
      this.#scene = this.graph && place(this.graph, width, height, d3.zoomTransform(this.#canvas));
      if (this.#scene) {
        const widest = Math.max(...this.#scene.graph.rows.map(row => row.length));
        this.#zoom.scaleExtent([1, Math.max(2, widest * 900 / width)]).translateExtent([[0, 0], [width, height]])
          .extent([[0, 0], [width, height]]);
        paint(pen, this.#scene, this.#mode);
      }
      this.mark();
      byId("stage").dataset.drawn = `${this.graph?.byGuid.size ?? 0}`;
    });
  }

  /** Draws the selection, the path and what the pointer is on. */
  mark() {
    const { pen, width } = surface("marks"), graph = this.#scene?.graph, accent = colour("accent");
    if (!graph) return;
    const chosen = this.choice && graph.byGuid.get(this.choice.node);
    const cable = this.choice && edgeAt(graph, this.choice.node, this.choice.port);
    const route = this.path.flatMap(link => edgeAt(graph, link.from.node, link.from.port) ?? []);
    /** @type {Set<Vertex>} */
    const named = new Set(chosen ? [chosen] : []);
    pen.lineCap = "round";
    for (const thing of [cable ?? chosen, this.#hovered]) {
      if (!thing) continue;
      const whole = "guid" in thing;
      pen.globalAlpha = whole ? 0.55 : 0.3;
      for (const edge of whole ? thing.edges.filter(each => !each.cell) : [thing]) {
        strokeEdge(pen, edge, { colour: accent, width: whole ? 1 : 9 });
      }
    }
    for (const edge of route) {
      pen.globalAlpha = 0.2;
      strokeEdge(pen, edge, { colour: accent, width: 9 });
      pen.globalAlpha = 1;
      strokeEdge(pen, edge, { colour: accent, width: 2.5 });
    }
    for (const edge of cable ? [cable, ...route] : route) named.add(edge.a).add(edge.b);
    pen.globalAlpha = 1;
    pen.clearRect(0, 0, MARGIN - 6, pen.canvas.height);
    named.forEach(vertex => plate(pen, vertex, width));
  }

  /** @param {Point} point @returns {Vertex | Edge | undefined} */
  #thingAt(point) {
    if (!this.#scene) return undefined;
    const { graph, shelves } = this.#scene;
    for (const vertex of graph.rows.flat()) {
      const shelf = shelves.get(vertex), folded = shelf?.form === "folded";
      const below = point.y - vertex.y, depth = BOX_HEIGHT / 2 + (folded && !vertex.row ? 50 : 0);
      if (Math.abs(point.x - vertex.x) <= vertex.width / 2 + 1 && below >= -BOX_HEIGHT / 2 && below <= depth) return vertex;
      const host = !folded && vertex.hosts.find(({ cell }) =>
        cell && Math.max(Math.abs(point.x - cell.x), Math.abs(point.y - cell.y)) <= Math.min(Number(shelf?.cell) / 2, 9));
      if (host) return host;
    }
    let nearest, least = 4;
    for (const edge of graph.trunks) {
      const distance = distanceToEdge(point, edge);
      if (distance < least) [nearest, least] = [edge, distance];
    }
    return nearest;
  }

  /** @param {PointerEvent} [event] */
  #hover(event) {
    const thing = event && this.#thingAt({ x: event.offsetX, y: event.offsetY }), tip = byId("tip");
    tip.hidden = !thing;
    this.#canvas.style.cursor = thing ? "pointer" : "";
    if (thing && event) {
      tip.textContent = describe(thing);
      tip.style.left = "0";
      tip.style.left = `${Math.min(event.offsetX + 12, this.#canvas.clientWidth - tip.offsetWidth - 4)}px`;
      tip.style.top = `${Math.max(event.offsetY - 34, 2)}px`;
    }
    if (thing === this.#hovered) return;
    this.#hovered = thing;
    this.mark();
  }

  /** @param {string} key @returns {Vertex | undefined} */
  #step(key) {
    const vertex = this.choice && this.graph?.byGuid.get(this.choice.node);
    if (!vertex || !this.graph) return this.graph?.rows[0][0];
    if (key === "ArrowUp" || key === "ArrowDown") {
      return neighbours(vertex, vertex.row + (key === "ArrowUp" ? 1 : -1))
        .sort((a, b) => Math.abs(a.x - vertex.x) - Math.abs(b.x - vertex.x))[0];
    }
    const row = this.graph.rows[vertex.row] ?? this.graph.rows.flat().flatMap(each => each.hosts.map(edge => edge.b));
    return row[row.indexOf(vertex) + (key === "ArrowLeft" ? -1 : 1)];
  }
}
