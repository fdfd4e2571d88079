"use strict";
// Keeping a server's page up to date. The page is changed in place, so that the reader keeps the
// focus, the scroll position and all that is unfolded or sorted.
/* global one */
/* exported keepUpToDate */

const SHORTEST_REST = 3000;
/** A report takes the server's time, so the page rests this many times as long as one took. */
const REST_FOR_EACH_FETCH = 10;
/** These say what the reader has chosen. */
const READERS_ATTRIBUTES = ["open", "aria-sort"];

/** @param {Element} old @param {Element} fresh */
function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (READERS_ATTRIBUTES.includes(name) || value === old.getAttribute(name)) {
      continue;
    }
    if (value === null) {
      old.removeAttribute(name);
    } else {
      old.setAttribute(name, value);
    }
  }
}

/** Nodes are paired by this, so that one that comes or goes does not upset those after it.
 * @param {Node} node @returns {string} */
function kindOf(node) {
  const name = node instanceof Element ? node.id || node.classList[0] || "" : "";
  return `${node.nodeName} ${name}`;
}

/** Makes a node like a fresh one. Scripts draw the parts that come packed, so those are left alone.
 * @param {Node} old @param {Node} fresh */
function patch(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = old.nodeValue === fresh.nodeValue ? old.nodeValue : fresh.nodeValue;
    return;
  }
  if (fresh.hasAttribute("data-packed")) {
    old.setAttribute("data-packed", fresh.getAttribute("data-packed") || "");
    return;
  }
  copyAttributes(old, fresh);
  const spare = Array.from(old.childNodes);
  const wanted = Array.from(fresh.childNodes).map((child) => {
    const index = spare.findIndex((each) => kindOf(each) === kindOf(child));
    const [kept] = index < 0 ? [child] : spare.splice(index, 1);
    if (index >= 0) {
      patch(kept, child);
    }
    return kept;
  });
  spare.forEach((node) => node.remove());
  wanted.forEach((node, i) => old.childNodes[i] === node || old.insertBefore(node, old.childNodes[i] || null));
}

/** @param {() => Promise<void>} redraw */
async function refresh(redraw) {
  const status = one(document, ".live output");
  try {
    const response = await fetch(location.href);
    const text = await response.text();
    if (!response.ok) {
      status.textContent = `Not up to date: ${text}`;
      return;
    }
    const fresh = new DOMParser().parseFromString(text, "text/html");
    for (const part of ["h1", "time", "main"]) {
      patch(one(document, part), one(fresh, part));
    }
    status.textContent = "";
  } catch (error) {
    status.textContent = "Not up to date: the server does not answer. It ends with the process.";
    return;
  }
  await redraw();
}

/** @param {() => Promise<void>} redraw */
async function keepUpToDate(redraw) {
  const box = /** @type {HTMLInputElement} */ (one(document, ".live input"));
  const waited = 1000 * Number(new URLSearchParams(location.search).get("seconds"));
  for (let rest = SHORTEST_REST; ; ) {
    await new Promise((resolve) => setTimeout(resolve, rest));
    // Text that is being selected would change under the pointer.
    if (box.checked && !document.hidden && String(getSelection()) === "") {
      const begun = performance.now();
      await refresh(redraw);
      rest = Math.max(SHORTEST_REST, REST_FOR_EACH_FETCH * (performance.now() - begun - waited));
    }
  }
}
