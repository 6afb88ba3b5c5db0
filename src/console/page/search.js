// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/** The search box. */
import { get } from "./api.js";
import { attempt, byId, element, input } from "./dom.js";

/** @param {(choice: Choice) => void} choose */
export function startSearch(choose) {
  const box = input("search"), list = byId("results");
  /** @type {SubnetNode[]} */
  let found = [];
  let current = 0, pending = Promise.resolve();

  /** @param {boolean} open */
  function show(open) {
    list.hidden = !open;
    box.ariaExpanded = `${open}`;
    box.setAttribute("aria-activedescendant", open ? `result-${current}` : "");
    list.replaceChildren(...found.map((node, index) => Object.assign(
      element("li", node.name, element("span.faint", `${node.type} · LID ${node.lid} · ${node.guid}`)),
      { id: `result-${index}`, role: "option", ariaSelected: `${index === current}`, onpointerdown: () => take(node) })));
    if (!found.length) list.append(element("li.faint", "Nothing matches."));
  }

  /** @param {SubnetNode} node */
  function take(node) {
    box.value = "";
    found = [];
    box.blur();
    choose({ node: node.guid, port: 0 });
  }

  async function search() {
    const query = box.value.trim();
    const answer = query ? await get("nodes", { q: query, limit: "8" }) : { nodes: [] };
    if (query !== box.value.trim()) return;
    [found, current] = [answer.nodes, 0];
    show(Boolean(query) && document.activeElement === box);
  }

  box.oninput = () => { pending = attempt(search); };
  box.onblur = () => show(false);
  box.onkeydown = event => {
    const step = { ArrowDown: 1, ArrowUp: found.length - 1 }[event.key];
    if (event.key === "Enter") pending.then(() => found[current] && take(found[current]));
    if (step === undefined || !found.length) return;
    event.preventDefault();
    current = (current + step) % found.length;
    show(true);
  };
}
