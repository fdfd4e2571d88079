// Zoom and search for every flame graph in the document. The boxes come parents first.
(function () {
  "use strict";

  /** @typedef {{element: Element, left: number, width: number, y: number, name: string}} Box */

  /** Positions are written with five decimals. */
  const SLACK = 2e-5;

  /** @param {Element} element @param {string} name @returns {number} */
  function numberOf(element, name) {
    return parseFloat(element.getAttribute(name) || "0");
  }

  /** @param {Box} outer @param {Box} inner @returns {boolean} */
  function holds(outer, inner) {
    const middle = inner.left + inner.width / 2;
    return outer.y <= inner.y && middle > outer.left - SLACK && middle < outer.left + outer.width;
  }

  /** @param {Box[]} boxes @param {Box} target */
  function zoom(boxes, target) {
    for (const box of boxes) {
      const inside = holds(target, box);
      const above = !inside && holds(box, target);
      box.element.classList.toggle("above", above);
      box.element.classList.toggle("outside", !inside && !above);
      box.element.setAttribute("x", `${inside ? (100 * (box.left - target.left)) / target.width : 0}%`);
      box.element.setAttribute("width", `${inside ? (100 * box.width) / target.width : 100}%`);
    }
  }

  /** Text that is no regular expression is looked for as it is.
   * @param {string} text @returns {(name: string) => boolean} */
  function matcher(text) {
    try {
      const expression = new RegExp(text, "i");
      return (name) => expression.test(name);
    } catch (error) {
      return (name) => name.includes(text);
    }
  }

  /** @param {Box[]} boxes @param {string} text @returns {string} */
  function search(boxes, text) {
    const matches = matcher(text);
    let share = 0;
    /** @type {Box | null} */
    let counted = null;
    for (const box of boxes) {
      const found = text !== "" && box !== boxes[0] && matches(box.name);
      box.element.classList.toggle("found", found);
      if (found && !(counted && holds(counted, box))) {
        counted = box;
        share += box.width;
      }
    }
    return text === "" ? "" : `${share.toFixed(1)}% matched`;
  }

  for (const graph of document.querySelectorAll("svg.flame")) {
    const boxes = Array.from(graph.querySelectorAll(".box"), (element) => ({
      element,
      left: numberOf(element, "x"),
      width: numberOf(element, "width"),
      y: numberOf(element, "y"),
      name: element.querySelectorAll("text")[0].textContent || "",
    }));
    for (const box of boxes) {
      box.element.addEventListener("click", () => zoom(boxes, box));
    }
    const input = graph.querySelectorAll("input")[0];
    input.addEventListener("input", () => {
      graph.querySelectorAll("output")[0].textContent = search(boxes, input.value);
    });
    graph.querySelectorAll("button")[0].addEventListener("click", () => zoom(boxes, boxes[0]));
  }
})();
