"use strict";
// Where the boxes of a flame graph go. Calls that are too narrow to draw share a box, so that
// nothing is hidden and a click reaches it.
/* exported layOut */

/** What fills the width: a call, or only some of its children.
 * @typedef {{call: Call, only: Call[] | null}} Zoom */
/** A box is one call, or some narrow ones with one parent. `left` and `width` are shares.
 * @typedef {{calls: Call[], isNarrow: boolean, isAbove: boolean, left: number, width: number,
 *            parent: Box | null}} Box */

const NARROWEST_PIXELS = 3;
/** A browser is slow with more. What lies deeper is drawn as narrow calls. */
const MOST_BOXES = 4000;
/** If all that is zoomed in on is narrow, it is split into this many boxes. */
const SPLIT = 8;

/** @param {Call[]} calls @returns {number} */
function widthOfCalls(calls) {
  return calls.reduce((sum, call) => sum + call.width, 0);
}

/** Returns the narrow calls in groups, each of which is fewer than all that is zoomed in on.
 * @param {Call[]} narrow @param {boolean} isAll @returns {Call[][]} */
function groupNarrow(narrow, isAll) {
  const size = isAll ? Math.ceil(narrow.length / SPLIT) : narrow.length;
  const groups = [];
  for (let first = 0; first < narrow.length; first += size) {
    groups.push(narrow.slice(first, first + size));
  }
  return groups;
}

/** Parents come before their children.
 * @param {CallTree} tree @param {Zoom} zoom @param {number} pixels @returns {Box[]} */
function layOut(tree, zoom, pixels) {
  /** @type {Box[]} */
  const boxes = [];
  for (let /** @type {Call | null} */ call = zoom.call; call; call = call.parent) {
    const isAbove = call !== zoom.call || zoom.only !== null;
    boxes.push({ calls: [call], isNarrow: false, isAbove, left: 0, width: 1, parent: null });
  }
  boxes.reverse().forEach((box, i) => (box.parent = boxes[i - 1] || null));
  const top = boxes.length - 1;
  const whole = zoom.only ? widthOfCalls(zoom.only) : zoom.call.width;
  const narrowest = NARROWEST_PIXELS / pixels;
  for (let i = top; i < boxes.length; i++) {
    const parent = boxes[i];
    const children = parent.isNarrow ? [] : (i === top && zoom.only) || tree.childrenOf(parent.calls[0]);
    const hasRoom = boxes.length - top < MOST_BOXES;
    const isWide = (/** @type {Call} */ call) => hasRoom && call.width >= narrowest * whole;
    const narrow = children.filter((call) => !isWide(call));
    let left = parent.left;
    for (const calls of [
      ...children.filter(isWide).map((call) => [call]),
      ...groupNarrow(narrow, i === top && narrow.length === children.length),
    ]) {
      const share = widthOfCalls(calls) / whole;
      const width = Math.max(share, narrowest);
      const end = parent.left + parent.width;
      boxes.push({ calls, isNarrow: !isWide(calls[0]), isAbove: false, left: Math.min(left, end - width), width, parent });
      left += share;
    }
  }
  return boxes;
}
