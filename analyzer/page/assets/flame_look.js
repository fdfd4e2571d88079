"use strict";
// The colour of a box and the words for it. The still picture in page/flame_graph.c has the same.
/* global formatChange, formatShare, formatValue */
/* exported colourOf, describe, runningShare */

/** A graph has thousands of boxes, so a change of fewer standard deviations is often chance. */
const SURE_OF_CHANGE = 3;

/** @typedef {{width: number, value: number, base: number, variance: number, waiting: number}} Sum */

/** @param {Call[]} calls @returns {Sum} */
function sumOf(calls) {
  const sum = { width: 0, value: 0, base: 0, variance: 0, waiting: 0 };
  for (const call of calls) {
    sum.width += call.width;
    sum.value += call.value;
    sum.base += call.base;
    sum.variance += call.variance;
    sum.waiting += call.waiting;
  }
  return sum;
}

/** @param {CallTree} tree @param {Sum} sum @returns {boolean} */
function isNoise(tree, sum) {
  const change = Math.abs(sum.value - sum.base);
  return tree.stacks.kind === "pair" && change !== 0 && change <= SURE_OF_CHANGE * Math.sqrt(sum.variance);
}

/** @param {string} name @returns {string} */
function colourOfName(name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) {
    hash = name.charCodeAt(i) < 0x80 ? (Math.imul(hash, 31) + name.charCodeAt(i)) >>> 0 : hash;
  }
  return `rgb(${235 + (hash % 21)}, ${150 + ((hash >>> 5) % 75)}, ${85 + ((hash >>> 12) % 50)})`;
}

/** The depth of red or blue goes with the size of a change, and not with its ratio.
 * @param {CallTree} tree @param {Box} box @returns {string} */
function colourOf(tree, box) {
  if (tree.stacks.kind === "sizes") {
    return box.isNarrow ? "rgb(190, 190, 190)" : colourOfName(tree.nameOf(box.calls[0]));
  }
  const sum = sumOf(box.calls);
  const change = sum.value - sum.base;
  if (change === 0 || isNoise(tree, sum)) {
    return "rgb(221, 221, 221)";
  }
  const pale = 225 - Math.floor(115 * Math.sqrt(Math.min(Math.abs(change) / tree.type.largestChange, 1)));
  return change > 0 ? `rgb(255, ${pale}, ${pale})` : `rgb(${pale}, ${Math.floor((pale + 235) / 2)}, 255)`;
}

/** The rest of the box is blue, for the time in which threads waited.
 * @param {Box} box @returns {number} */
function runningShare(box) {
  const sum = sumOf(box.calls);
  return sum.value === 0 ? 1 : 1 - sum.waiting / sum.value;
}

/** @param {CallTree} tree @param {Box} box @returns {string} */
function nameOfBox(tree, box) {
  return box.calls.length > 1 ? `${box.calls.length} narrow calls` : tree.nameOf(box.calls[0]);
}

/** @param {CallTree} tree @param {Box} box @returns {string} */
function describe(tree, box) {
  const { unit } = tree.type;
  const sum = sumOf(box.calls);
  const value = formatValue(sum.value, unit);
  const change = formatChange(sum.value - sum.base, unit);
  const name = nameOfBox(tree, box);
  switch (tree.stacks.kind) {
    case "pair":
      return `${name}: ${change}, from ${formatValue(sum.base, unit)} to ${value}${isNoise(tree, sum) ? ", within sampling noise" : ""}`;
    case "changes":
      return `${name}: a change of ${change}`;
    default:
      return `${name}: ${value} (${formatShare(sum.width / tree.whole)})${sum.waiting === 0 ? "" : `, of which ${formatValue(sum.waiting, unit)} waiting`}`;
  }
}
