/** Builds elements. Strings only ever become text nodes, so no data is parsed as markup. */

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * A function among the attributes listens for the event of that name. False and null are left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes A string is the class.
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const named = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(named)) {
    if (typeof value === "function") {
      element.addEventListener(name, value);
    } else if (value === true) {
      element.setAttribute(name, "");
    } else if (value || value === 0) {
      element.setAttribute(name, String(value));
    }
  }
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {(Child | Child[])[]} children
 */
export function fill(element, ...children) {
  const nodes = /** @type {(Node | string)[]} */ (children.flat().filter(Boolean));
  element.replaceChildren(...nodes);
}

/**
 * Like `fill`, for a live update. Elements with a `data-key` keep their focus and stay open, and
 * nothing changes while the person presses a button or selects text there.
 * @param {Element} element
 * @param {(Child | Child[])[]} children
 */
export function redraw(element, ...children) {
  const selection = getSelection();
  const selecting = selection?.type === "Range" && element.contains(selection.anchorNode);
  if (selecting || element.querySelector("button:active, a:active, summary:active")) return;

  const fresh = h("div", {}, ...children);
  const open = [...element.querySelectorAll("details[open]")].map(keyOf);
  for (const details of fresh.querySelectorAll("details")) {
    details.open = open.includes(keyOf(details));
  }
  const nodes = [...fresh.childNodes];
  const old = element.childNodes;
  if (nodes.length === old.length && nodes.every((node, at) => node.isEqualNode(old[at]))) return;

  const focused = document.activeElement?.getAttribute("data-key");
  fill(element, nodes);
  for (const each of element.querySelectorAll("[data-key]")) {
    if (each instanceof HTMLElement && keyOf(each) === focused) each.focus({ preventScroll: true });
  }
}

/** @param {Element} element */
function keyOf(element) {
  return element.getAttribute("data-key");
}

/**
 * Sets CSS variables to shares of a whole. The content security policy forbids a `style` attribute.
 * @param {HTMLElement} element
 * @param {Record<string, number>} shares From 0 to 1.
 */
export function sized(element, shares) {
  for (const [name, share] of Object.entries(shares)) {
    element.style.setProperty(`--${name}`, `${(share * 100).toFixed(2)}%`);
  }
  return element;
}
