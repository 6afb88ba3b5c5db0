// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/** The console's API, and the token that changes need. */
import { ask, element } from "./dom.js";

/** Takes the token from a link that `weft console` printed, and hides it. */
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    sessionStorage.setItem("token", token);
    history.replaceState(null, "", location.pathname);
  }
}

/** @param {Response} response */
async function read(response) {
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** @param {string} path @param {Record<string, string>} query */
export const get = async (path, query = {}) =>
  read(await fetch(`api/v1/${path}?${new URLSearchParams(query)}`));

async function askForToken() {
  const field = Object.assign(document.createElement("input"), { type: "password", ariaLabel: "Token" });
  const agreed = await ask("Continue", element("h3", "A change needs the token"),
    element("p.faint", "Paste it from the manager's console.token, or open the link that 'weft console' prints."),
    field);
  if (agreed) sessionStorage.setItem("token", field.value.replace(/[^!-~]/g, ""));
  return agreed;
}

/** @param {string} path @param {object} body */
export async function post(path, body = {}) {
  for (;;) {
    const token = sessionStorage.getItem("token");
    const response = await fetch(`api/v1/${path}`, {
      method: "POST", body: JSON.stringify(body), headers: token ? { Authorization: `Bearer ${token}` } : {},
    });
    if (response.status !== 401 || !await askForToken()) return read(response);
  }
}

/**
 * Makes a task run once at a time. Calls that come meanwhile become one more run.
 * @param {() => Promise<void>} task
 */
export function serial(task) {
  let running = false, again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await task();
      }
    } finally {
      running = false;
    }
  };
}
