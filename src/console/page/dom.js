// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/** Building the page. Strings only ever become text nodes, so anybody's text stays text. */

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {string} id */
export const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
export const input = id => /** @type {HTMLInputElement} */ (byId(id));

/** @param {Child[]} children */
const present = children => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * @param {string} name a tag, perhaps with classes: "span.badge.good"
 * @param {Child[]} children
 */
export function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes.filter(Boolean));
  made.append(...present(children));
  return made;
}

/**
 * @param {string} style its classes
 * @param {() => unknown} action whose failure is shown
 * @param {Child[]} children
 */
export function button(style, action, ...children) {
  const made = element(`button.${style}`, ...children);
  made.onclick = () => attempt(action);
  return made;
}

/**
 * Replaces an element's children, and keeps the keyboard's place among its buttons.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const buttons = () => [...parent.querySelectorAll("button")];
  const focused = buttons().findIndex(each => each === document.activeElement);
  const fresh = element("div", ...children);
  if (fresh.innerHTML === parent.innerHTML) {
    // The old buttons stay, so that a click which has begun on one can end.
    const actions = [...fresh.querySelectorAll("button")].map(each => each.onclick);
    buttons().forEach((each, index) => { each.onclick = actions[index]; });
    return;
  }
  parent.replaceChildren(...fresh.childNodes);
  buttons()[focused]?.focus({ preventScroll: true });
}

/** @param {[string, Child][]} pairs those without a value are left out */
export const facts = pairs =>
  pairs.filter(pair => pair[1]).flatMap(([name, value]) => [element("dt", name), element("dd", value)]);

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  byId("toast").textContent = text;
  byId("toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => { byId("toast").hidden = true; }, 6000);
}

/** @param {unknown} error */
export const reason = error => (error instanceof Error ? error.message : String(error));

/** @param {() => unknown} action */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    toast(reason(error));
  }
}

/**
 * @param {string} yes the label of the button that agrees
 * @param {Child[]} body
 * @returns {Promise<boolean>}
 */
export function ask(yes, ...body) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("question"));
  byId("question-body").replaceChildren(...present(body));
  byId("confirm").textContent = yes;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise(resolve => { dialog.onclose = () => resolve(dialog.returnValue === "yes"); });
}

/** @param {string} name a colour of style.css */
export const colour = name => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/**
 * Clears a canvas and sizes it for the screen.
 * @param {string} id
 */
export function surface(id) {
  const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
  const width = canvas.clientWidth, height = canvas.clientHeight;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  pen.textAlign = "center";
  return { pen, width, height };
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
/** @param {number} share */
export const percent = share => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
/** @param {Place} place */
export const label = place => (place.name === undefined ? `${place.guid}` : `${place.name}:${place.port}`);
