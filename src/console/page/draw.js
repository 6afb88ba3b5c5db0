// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/** Gives the graph its places on the screen, and paints it. */
import { colour } from "./dom.js";

export const MARGIN = 62;
export const BOX_HEIGHT = 22;
const BOX_WIDTH_MAX = 132;
const FAN_CELL = 15; // with this much room for each, hosts get a line and a name
const GRID_CELL_MIN = 9; // with less, they are folded into their switch

/** @typedef {CanvasRenderingContext2D} Pen */
/** @typedef {{colour: string, width: number, dashed?: boolean}} Stroke */
/** @typedef {{form: "fan" | "grid" | "folded", cell: number, top: number}} Shelf how a switch shows its hosts */
/** @typedef {{graph: Graph, width: number, height: number, shelves: Map<Vertex, Shelf>}} Scene */

/** @param {Vertex} vertex @param {number} room across @param {number} depth below @returns {Shelf} */
function shelve(vertex, room, depth) {
  const count = vertex.hosts.length;
  let form = /** @type {Shelf["form"]} */ ("fan"), cell = Math.min(room / count, 46), columns = count;
  if (cell < FAN_CELL || vertex.row) {
    cell = 14;
    while (cell >= GRID_CELL_MIN && Math.floor(room / cell) * Math.floor(depth / cell) < count) cell--;
    form = cell < GRID_CELL_MIN ? "folded" : "grid";
    columns = Math.min(count, Math.floor(room / cell));
  }
  const top = vertex.y + BOX_HEIGHT / 2 + (form === "fan" ? 34 : 5);
  vertex.hosts.forEach((edge, index) => {
    edge.cell = form === "folded" ? { x: vertex.x, y: top + Math.min(depth, 44) * (index + 0.5) / count } : {
      x: vertex.x + (index % columns - (columns - 1) / 2) * cell,
      y: top + (form === "fan" ? 0 : (Math.floor(index / columns) + 0.5) * cell),
    };
    Object.assign(edge.b, edge.cell);
  });
  return { form, cell, top };
}

/**
 * Zooming stretches the rows, and leaves their heights alone.
 * @param {Graph} graph @param {number} width @param {number} height
 * @param {{k: number, x: number}} zoom
 * @returns {Scene}
 */
export function place(graph, width, height, zoom) {
  const depth = Math.min(120, height * 0.24), bottom = height - depth - 24;
  // A row of a few stray switches gets less height than a full one.
  /** @type {number[]} */
  const rises = graph.rows.map((row, index) => index && (row.length * 20 < graph.rows[0].length ? 0.3 : 1));
  const step = (bottom - 40) / (rises.reduce((sum, rise) => sum + rise) || 1), span = width - MARGIN - 16;
  const shelves = new Map();
  let y = bottom;
  graph.rows.forEach((row, index) => {
    y -= rises[index] * step;
    const slot = span * zoom.k / row.length, room = slot - Math.min(slot * 0.22, 14);
    for (const vertex of row) {
      vertex.x = zoom.x + zoom.k * (MARGIN + vertex.share * span);
      vertex.y = y;
      vertex.width = Math.min(room, BOX_WIDTH_MAX);
      if (vertex.hosts.length) shelves.set(vertex, shelve(vertex, room, index ? 16 : depth));
    }
  });
  return { graph, width, height, shelves };
}

/** The point at `t`, from 0 to 1, of a link between switches. Within a row it is an arc.
 * @param {Edge} edge @param {number} t @returns {Point} */
export function along({ a, b }, t) {
  const x = a.x + (b.x - a.x) * t, half = BOX_HEIGHT / 2;
  if (a.y !== b.y) return { x, y: a.y + half + (b.y - a.y - 2 * half) * t };
  return { x, y: a.y - half - Math.min(Math.abs(b.x - a.x) * 0.5 + 12, a.y - 20) * 4 * t * (1 - t) };
}

/** @param {Pen} pen @param {Edge} edge @param {Stroke} stroke */
export function strokeEdge(pen, edge, stroke) {
  const from = edge.cell ? { x: edge.a.x, y: edge.a.y + BOX_HEIGHT / 2 } : along(edge, 0);
  const to = edge.cell ?? along(edge, 1);
  pen.strokeStyle = stroke.colour;
  pen.lineWidth = stroke.width;
  pen.setLineDash(stroke.dashed ? [6, 4] : []);
  pen.beginPath();
  pen.moveTo(from.x, from.y);
  if (edge.a.y === edge.b.y) pen.quadraticCurveTo((from.x + to.x) / 2, 2 * along(edge, 0.5).y - from.y, to.x, to.y);
  else pen.lineTo(to.x, to.y);
  pen.stroke();
  pen.setLineDash([]);
}

/** @param {{state: string}} link @param {boolean} impaired @returns {string} a colour's name */
export function toneOf({ state }, impaired) {
  if (state === "down" || state === "missing") return "critical";
  if (state === "drained" || state === "disabled") return "notice";
  return impaired || state !== "active" ? "warning" : "good";
}

/** @param {string} mode @returns {(edge: Edge) => Stroke | null} null for a link with nothing to show */
function palette(mode) {
  const tones = Object.fromEntries(["critical", "warning", "notice"].map(name => [name, colour(name)]));
  const ramp = d3.scaleLinear([0, 0.5, 1], ["low", "middle", "high"].map(colour)).clamp(true);
  if (mode === "load") {
    return edge => (edge.load >= 0.001 ? { colour: ramp(edge.load), width: 1.5 + 2 * Math.min(edge.load, 1) } : null);
  }
  if (mode === "errors") {
    return edge => (edge.errors ? { colour: edge.rising ? tones.critical : tones.warning, width: 2.5 } : null);
  }
  return edge => {
    const tone = toneOf(edge, edge.degraded || edge.rising);
    return tone === "good" ? null : { colour: tones[tone], width: 2.5, dashed: tone !== "warning" };
  };
}

/** @param {Pen} pen @param {Point} middle @param {number} width @param {number} height */
export function box(pen, middle, width, height) {
  pen.beginPath();
  pen.roundRect(middle.x - width / 2, middle.y - height / 2, width, height, Math.min(5, width / 4));
}

/** Names in a cluster differ at their ends, so a long one loses its beginning.
 * @param {Pen} pen @param {string} name @param {number} room */
function shorten(pen, name, room) {
  let text = name;
  for (let cut = 1; pen.measureText(text).width > room && cut < name.length; cut++) text = `…${name.slice(cut)}`;
  return text;
}

/** @param {Pen} pen @param {Scene} scene @param {(edge: Edge) => Stroke | null} strokeOf */
function paintTrunks(pen, { graph, width }, strokeOf) {
  const shown = graph.trunks.filter(({ a, b }) => Math.max(a.x, b.x) > 0 && Math.min(a.x, b.x) < width);
  const plain = { colour: colour("wire"), width: 1 / Math.max(devicePixelRatio, 1) };
  const done = new Set(), crowds = graph.rows.map(() => 0);
  // The more ink a band of links takes, the fainter each one is.
  for (const { a, b } of shown) crowds[a.row] += Math.hypot(Math.min(Math.abs(a.x - b.x), width), a.y - b.y) / width;
  for (const edge of shown) {
    const pair = edge.a.guid + edge.b.guid;
    if (strokeOf(edge) || done.has(pair)) continue;
    done.add(pair);
    pen.globalAlpha = Math.min(0.6, Math.max(0.03, 1.6 / Math.sqrt(crowds[edge.a.row])));
    strokeEdge(pen, edge, plain);
  }
  pen.globalAlpha = 1;
  for (const edge of shown) {
    const stroke = strokeOf(edge);
    if (stroke) strokeEdge(pen, edge, stroke);
  }
}

/**
 * @param {Pen} pen @param {Vertex} vertex @param {Shelf} shelf @param {number} floor
 * @param {(edge: Edge) => Stroke | null} strokeOf @param {Record<string, string>} inks
 */
function paintHosts(pen, vertex, { form, cell, top }, floor, strokeOf, inks) {
  if (form === "folded") {
    const height = vertex.row ? 16 : 44;
    pen.fillStyle = inks.wire;
    pen.globalAlpha = 0.4;
    box(pen, { x: vertex.x, y: top + height / 2 }, vertex.width, height);
    pen.fill();
    pen.globalAlpha = 1;
    pen.fillStyle = inks.text;
    if (vertex.width > 16) pen.fillText(`${vertex.hosts.length}`, vertex.x, top + height / 2);
  }
  for (const edge of vertex.hosts) {
    const stroke = strokeOf(edge), at = /** @type {Point} */ (edge.cell);
    if (form === "folded" && !stroke) continue;
    if (form === "fan") strokeEdge(pen, edge, stroke ?? { colour: inks["box-edge"], width: 1 });
    pen.fillStyle = stroke?.colour ?? inks["box-edge"];
    if (form === "folded") box(pen, at, Math.max(vertex.width, 7), 7);
    else box(pen, at, Math.min(cell - 3, 11), Math.min(cell - 3, 11));
    pen.fill();
    if (form !== "fan") continue;
    pen.save();
    pen.translate(at.x, at.y + 11);
    pen.rotate(Math.PI / 2);
    pen.textAlign = "left";
    pen.fillStyle = inks.faint;
    pen.fillText(shorten(pen, edge.b.name, floor - at.y - 16), 0, 0);
    pen.restore();
  }
}

/** @param {Pen} pen @param {Scene} scene @param {Record<string, string>} inks */
function paintCaptions(pen, { graph, height, shelves }, inks) {
  const count = graph.rows.length, names = ["Leaf", "Spine", "Core"];
  pen.fillStyle = inks.card;
  pen.fillRect(0, 0, MARGIN - 6, height);
  pen.fillStyle = inks.faint;
  pen.textAlign = "left";
  graph.rows.forEach((row, index) => {
    if (!row.length) return;
    pen.fillText(count > 1 ? names[index] ?? `Tier ${index + 1}` : "Nodes", 14, row[0].y);
    if (!index && shelves.size) pen.fillText("Hosts", 14, row[0].y + 42);
  });
}

/** @param {Pen} pen @param {Scene} scene @param {string} mode */
export function paint(pen, scene, mode) {
  const strokeOf = palette(mode);
  const inks = Object.fromEntries(["wire", "box", "box-edge", "text", "faint", "card", "critical"]
    .map(name => [name, colour(name)]));
  paintTrunks(pen, scene, strokeOf);
  for (const vertex of scene.graph.rows.flat()) {
    if (vertex.x < -scene.width / 2 || vertex.x > scene.width * 1.5) continue;
    const shelf = scene.shelves.get(vertex), narrow = vertex.width < 8;
    if (shelf) paintHosts(pen, vertex, shelf, scene.height, strokeOf, inks);
    box(pen, vertex, vertex.present ? vertex.width : Math.max(vertex.width, 5), BOX_HEIGHT);
    pen.fillStyle = vertex.present ? inks[narrow ? "box-edge" : "box"] : inks.critical;
    pen.fill();
    pen.lineWidth = 1;
    pen.strokeStyle = vertex.present ? inks["box-edge"] : inks.critical;
    if (!narrow) pen.stroke();
    pen.fillStyle = vertex.present ? inks.text : inks.card;
    const number = /\d{1,3}$/.exec(vertex.name)?.[0] ?? "";
    if (vertex.width > 40) pen.fillText(shorten(pen, vertex.name, vertex.width - 4), vertex.x, vertex.y + 0.5);
    else if (vertex.width > 16) pen.fillText(number, vertex.x, vertex.y + 0.5, vertex.width - 2);
  }
  paintCaptions(pen, scene, inks);
}

/** A node's name, on a plate that covers whatever is there.
 * @param {Pen} pen @param {Vertex} vertex @param {number} width of the canvas */
export function plate(pen, vertex, width) {
  const size = Math.max(pen.measureText(vertex.name).width + 14, vertex.row < 0 ? 0 : vertex.width);
  if (vertex.x < MARGIN - 6 || vertex.x > width) return;
  const at = { x: Math.min(vertex.x, width - size / 2 - 2), y: vertex.y + (vertex.row < 0 ? 20 : 0) };
  pen.fillStyle = colour("accent");
  if (vertex.row < 0) {
    box(pen, vertex, 12, 12);
    pen.fill();
  }
  box(pen, at, size, BOX_HEIGHT);
  pen.fill();
  pen.fillStyle = colour("on-accent");
  pen.fillText(vertex.name, at.x, at.y + 0.5);
}
