// Builds and updates elements. A string always becomes a text node, so nothing from the cluster is markup.

/** @import { Attributes, Child } from "./types.js" */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`index.html has no #${id}`);
  return element;
}

/**
 * Makes `parent` hold `children`, and keeps the elements that it has where it can, so that focus, a selection
 * and open <details> outlast an update. An element with a `data-key` is matched by that, and any other by its
 * place. Listeners are not carried over: use `onClick` on the parent.
 *
 * @param {Element} parent
 * @param {Child[]} children
 */
export function render(parent, ...children) {
  const focused = document.activeElement;
  update(parent, nodes(children));
  // An element that moves loses the focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement)
    focused.focus({ preventScroll: true });
}

/**
 * Calls `handle` with the value of `attribute`, for a click in any element of `parent` that has it.
 *
 * @param {Element} parent
 * @param {string} attribute
 * @param {(value: string) => void} handle
 */
export function onClick(parent, attribute, handle) {
  parent.addEventListener("click", ({ target }) => {
    const element = target instanceof Element && target.closest(`[${attribute}]`);
    if (element) handle(element.getAttribute(attribute) ?? "");
  });
}

/**
 * @template {Element} Filled
 * @param {Filled} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/**
 * @param {Child} child
 * @returns {Node[]}
 */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child === false || child === null || child === undefined || child === "") return [];
  return [child instanceof Node ? child : document.createTextNode(String(child))];
}

/**
 * @param {Node[]} siblings
 * @returns {[string, Node][]}
 */
function identified(siblings) {
  let place = 0;
  return siblings.map((node) => {
    const key = node instanceof Element ? node.getAttribute("data-key") : null;
    return [`${node.nodeName} ${key === null ? place++ : `=${key}`}`, node];
  });
}

/**
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function update(parent, wanted) {
  const present = new Map(identified([...parent.childNodes]));
  const next = identified(wanted).map(([identity, node]) => {
    const old = present.get(identity);
    present.delete(identity);
    return old ? mend(old, node) : node;
  });
  const kept = new Set(next);
  for (const node of [...parent.childNodes]) {
    if (!kept.has(node)) node.remove();
  }
  let cursor = parent.firstChild;
  for (const node of next) {
    if (node === cursor) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

/**
 * @param {Node} old
 * @param {Node} wanted
 */
function mend(old, wanted) {
  if (old instanceof Element && wanted instanceof Element) {
    for (const name of new Set([...old.getAttributeNames(), ...wanted.getAttributeNames()])) {
      const value = wanted.getAttribute(name);
      // Once a <details> is shown, the user opens and closes it.
      if (name === "open" || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    update(old, [...wanted.childNodes]);
  } else if (old.nodeValue !== wanted.nodeValue) {
    old.nodeValue = wanted.nodeValue;
  }
  return old;
}
