"use strict";
// Unpacking the data that the command embeds, and spelling its figures as support/format.c does.
/* exported unpack, formatValue, formatChange, formatShare, make, one */

/** @param {Element} element @returns {Promise<any>} */
function unpack(element) {
  const text = atob(element.getAttribute("data-packed") || "");
  element.removeAttribute("data-packed");
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) {
    bytes[i] = text.charCodeAt(i);
  }
  const inflater = new (/** @type {any} */ (window).DecompressionStream)("deflate");
  return new Response(/** @type {any} */ (new Blob([bytes])).stream().pipeThrough(inflater)).json();
}

/** @typedef {[number, string][]} Scale */
/** @type {Scale} */
const BYTES = [[1, " B"], [2 ** 10, " KiB"], [2 ** 20, " MiB"], [2 ** 30, " GiB"], [2 ** 40, " TiB"], [2 ** 50, " PiB"]];
/** @type {Scale} */
const COUNTS = [[1, ""], [1e3, "k"], [1e6, "M"], [1e9, "G"], [1e12, "T"]];
/** @type {Scale} */
const TIMES = [[1e-9, " ns"], [1e-6, " us"], [1e-3, " ms"], [1, " s"], [60, " min"], [3600, " h"], [86400, " d"]];
const SECONDS_IN = new Map([["nanoseconds", 1e-9], ["microseconds", 1e-6], ["milliseconds", 1e-3], ["seconds", 1]]);

/** @param {number} value @param {Scale} scale @returns {string} */
function formatScaled(value, scale) {
  const [size, suffix] = scale.filter(([size], i) => i === 0 || Math.abs(value) >= size).slice(-1)[0];
  const number = value / size;
  const decimals = Number.isInteger(number) || Math.abs(number) >= 99.95 ? 0 : Math.abs(number) >= 9.995 ? 1 : 2;
  return value === 0 ? "0" : number.toFixed(decimals) + suffix;
}

/** @param {number} value @param {string} unit @returns {string} */
function formatValue(value, unit) {
  const seconds = SECONDS_IN.get(unit);
  return seconds ? formatScaled(value * seconds, TIMES) : formatScaled(Math.round(value), unit === "bytes" ? BYTES : COUNTS);
}

/** @param {number} value @param {string} unit @returns {string} */
function formatChange(value, unit) {
  return (value >= 0.5 ? "+" : "") + formatValue(value, unit);
}

/** @param {number} share @returns {string} */
function formatShare(share) {
  return share > 0 && share < 5e-4 ? `${Number((100 * share).toPrecision(1))}%` : `${(100 * share).toFixed(1)}%`;
}

/** Makes an HTML element, also in an SVG file. The text is never read as markup.
 * @param {string} tag @param {string} className @param {string} text @returns {HTMLElement} */
function make(tag, className = "", text = "") {
  const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
  element.className = className;
  element.textContent = text;
  return element;
}

/** Returns an element that the page is known to have.
 * @param {ParentNode} scope @param {string} selector @returns {HTMLElement} */
function one(scope, selector) {
  return /** @type {HTMLElement} */ (scope.querySelector(selector));
}
