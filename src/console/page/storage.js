// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/** The panel on storage targets. Each change is previewed before it is made. */
import { get, post } from "./api.js";
import { ask, button, byId, counted, element, fill, label } from "./dom.js";

/** @param {PortSet} set */
const members = set => set.ports.slice(0, 4).map(label).join(", ")
  + (set.port_count > 4 ? ` and ${set.port_count - 4} more` : "");

/** @param {PortSet} set */
const exposure = set => element("li.faint",
  `${label(set.target)} is also reached by ${members(set)}, through ${set.partition} (${set.pkey}).`);

/** @param {"allow" | "deny"} verb @param {string} target @param {string} host */
export async function changeStorage(verb, target, host) {
  const body = { [verb]: [{ target, host }] };
  /** @type {StorageState} */
  const preview = await post("storage/preview", body);
  const changes = preview.changes.map(set => element("li",
    element("b", `${set.partition} (${set.pkey})`), `, ${set.before} → ${set.after}: ${members(set)}`));
  if (await ask("Apply", element("h3", changes.length ? "These memberships will change" : "No membership will change"),
    element("ul", ...changes, ...preview.exposures.map(exposure)))) {
    await post("storage", body);
  }
}

export async function showStorage() {
  /** @type {StorageState} */
  const { controllers, associations, exposures } = await get("storage");
  const targets = new Map([...controllers, ...associations].map(({ target }) => [target.guid, target]));
  const sections = [...targets].flatMap(([guid, target]) => {
    const own = (/** @type {{target: Place}} */ item) => item.target.guid === guid;
    const hosts = associations.filter(own);
    return [
      element("h4", label(target), element(`span.badge.${hosts.length ? "good" : "warning"}`,
        hosts.length ? `${counted(hosts.length, "host")}, ${hosts[0].pkey}` : "not restricted")),
      element("p", controllers.filter(own).map(each => each.name).join(", ")),
      element("ul", ...hosts.map(each => element("li.association", label(each.host), element("span.faint", each.label),
        button("small", () => changeStorage("deny", `${guid}`, `${each.host.guid}`), "Deny…"))),
      ...exposures.filter(own).map(exposure)),
    ];
  });
  fill(byId("targets"), ...sections, !targets.size && element("p.empty", "No port offers storage."));
}
