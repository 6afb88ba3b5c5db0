// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/** Puts switches in rows by tier, in an order that keeps their cables short. It draws nothing. */

const names = new Intl.Collator("en", { numeric: true });

/** @param {Vertex} a @param {Vertex} b */
const byName = (a, b) => names.compare(a.name, b.name);

/** @param {Edge} edge @param {Vertex} end */
export const otherEnd = (edge, end) => (edge.a === end ? edge.b : edge.a);

/** @param {Vertex} vertex @param {number} row */
export const neighbours = (vertex, row) =>
  vertex.edges.map(edge => otherEnd(edge, vertex)).filter(other => other.row === row);

/** @param {Graph} graph @param {string} node @param {number} port */
export function edgeAt(graph, node, port) {
  const vertex = graph.byGuid.get(node);
  return vertex?.edges.find(edge =>
    (edge.a === vertex && edge.portA === port) || (edge.b === vertex && edge.portB === port));
}

/** @param {Vertex[]} row @param {(vertex: Vertex) => number} key */
function arrange(row, key) {
  const keys = new Map(row.map(vertex => [vertex, key(vertex)]));
  row.sort((a, b) => Number(keys.get(a)) - Number(keys.get(b)) || byName(a, b));
  row.forEach((vertex, index) => { vertex.share = (index + 0.5) / row.length; });
}

/** Leaves that share switches above them stand together. Others stand over those below them.
 * @param {Vertex[][]} rows */
function order(rows) {
  /** @type {Map<Vertex, number>} */
  const pods = new Map();
  rows.forEach(row => arrange(row, () => 0));
  for (const first of rows[0]) {
    const queue = pods.has(first) ? [] : [first];
    for (const vertex of queue) {
      pods.set(vertex, first.share);
      for (const other of neighbours(vertex, 1 - vertex.row).filter(each => !pods.has(each))) {
        pods.set(other, first.share);
        queue.push(other);
      }
    }
  }
  arrange(rows[0], vertex => Number(pods.get(vertex)));
  for (let index = 1; index < rows.length; index++) {
    arrange(rows[index], vertex => {
      const below = neighbours(vertex, index - 1);
      return Math.round(100 * below.reduce((sum, each) => sum + each.share, 0) / (below.length || 1));
    });
  }
}

/** @param {MapAnswer} answer @returns {Graph} */
export function buildGraph(answer) {
  /** @type {(Vertex | null)[]} */
  const all = answer.nodes.map(node =>
    (node.hidden ? null : { ...node, x: 0, y: 0, share: 0, width: 0, row: -1, edges: [], hosts: [] }));
  /** @type {Graph} */
  const graph = { generation: answer.generation, rows: [[]], edges: [], trunks: [], byGuid: new Map() };
  for (const [first, portA, second, portB, state, degraded] of answer.links) {
    const a = all[first], b = all[second];
    /** @type {Edge | null} */
    const edge = a && b && { a, b, portA, portB, state, degraded, load: 0, errors: 0, rising: false, cell: null };
    graph.edges.push(edge);
    if (!edge) continue;
    edge.a.edges.push(edge);
    edge.b.edges.push(edge);
    if (edge.a.tier && !edge.b.tier) edge.cell = { x: 0, y: 0 };
    (edge.cell ? edge.a.hosts : graph.trunks).push(edge);
  }
  for (const vertex of all) {
    if (!vertex) continue;
    graph.byGuid.set(vertex.guid, vertex);
    vertex.hosts.sort((a, b) => a.portA - b.portA);
    // An adapter that is on no switch stands among the leaves.
    if (!vertex.tier && vertex.edges.some(edge => edge.cell)) continue;
    vertex.row = Math.max(vertex.tier - 1, 0);
    while (graph.rows.length <= vertex.row) graph.rows.push([]);
    graph.rows[vertex.row].push(vertex);
  }
  order(graph.rows);
  return graph;
}
