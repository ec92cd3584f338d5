// Builds elements. A string always becomes a text node, so nothing that an agent says is markup.

/** @typedef {Node | string | number | false | null | undefined | Content[]} Content */

const HANDLERS = ["onclick", "onsubmit"];

/** @param {Content[]} content */
function nodesOf(content) {
  return content
    .flat(Infinity)
    .filter((each) => each || each === 0)
    .map((each) => (each instanceof Node ? each : new Text(String(each))));
}

/**
 * @param {string} selector a name and classes, as in "p.prose"
 * @param {Record<string, any>} [attributes] handlers too; false and null are left out
 * @param {...Content} content
 * @returns {HTMLElement}
 */
export function tag(selector, attributes = {}, ...content) {
  const [name, ...classes] = selector.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[key] = value;
    else if (value !== false && value != null)
      element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, content);
}

/**
 * @param {Element} element
 * @param {...Content} content
 */
export function fill(element, ...content) {
  element.replaceChildren(...nodesOf(content));
  return element;
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.dataset?.key !== fresh.dataset?.key) {
    old.replaceWith(fresh);
  } else if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else {
    fresh.ariaBusy = old.ariaBusy;
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (value === null) old.removeAttribute(name);
      else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
    }
    for (const name of HANDLERS) old[name] = fresh[name];
    update(old, [...fresh.childNodes]);
  }
}

/**
 * Like `fill`, but what has not changed stays, with its focus, typed text and busy mark. An element
 * is never reused for one with another `data-key`.
 * @param {Element} element
 * @param {...Content} content
 */
export function update(element, ...content) {
  const fresh = nodesOf(content);
  const keys = new Set(fresh.map((node) => node.dataset?.key));
  for (const node of [...element.children]) {
    if (node.dataset.key && !keys.has(node.dataset.key)) node.remove();
  }
  fresh.forEach((node, index) => {
    const [key, there] = [node.dataset?.key, element.childNodes[index]];
    const isMoved = key && there?.dataset?.key !== key;
    const old = isMoved ? [...element.children].find((each) => each.dataset.key === key) : there;
    if (isMoved || !old) element.insertBefore(old ?? node, there ?? null);
    if (old) morph(old, node);
  });
  for (const node of [...element.childNodes].slice(fresh.length)) node.remove();
}
