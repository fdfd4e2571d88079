"use strict";
// Starts the parts of a page, and ties them together.
/* global FlameGraph, Timeline, chooseColumn, keepUpToDate, one, sortTable, unpack */

(async function () {
  let type = one(document, ".types [aria-pressed='true']").dataset.type || "";
  /** @type {FlameGraph | undefined} */
  let graph;
  /** @type {Timeline | undefined} */
  let timeline;

  function showType() {
    for (const button of document.querySelectorAll(".types button")) {
      button.setAttribute("aria-pressed", String(button.getAttribute("data-type") === type));
    }
    for (const panel of document.querySelectorAll("div[data-type]")) {
      panel.toggleAttribute("hidden", panel.getAttribute("data-type") !== type);
    }
  }

  function listContents() {
    const links = Array.from(document.querySelectorAll("main > section > h2"), (heading) => {
      const link = document.createElement("a");
      link.href = `#${heading.parentElement?.id}`;
      link.textContent = heading.textContent;
      return link;
    });
    one(document, ".contents").replaceChildren(...links);
  }

  async function redraw() {
    showType();
    document.querySelectorAll("table").forEach(sortTable);
    const span = document.querySelector(".span");
    const [stacks, curves] = await Promise.all([unpack(one(document, ".flame")), span && unpack(span)]);
    graph?.replace(stacks);
    graph = graph || new FlameGraph(one(document, ".flame"), stacks, type);
    if (curves) {
      timeline?.replace(curves);
      timeline = timeline || new Timeline(one(document, "#timeline"), curves);
    }
  }

  document.addEventListener("click", (event) => {
    const target = /** @type {Element} */ (event.target);
    const chosen = /** @type {HTMLElement | null} */ (target.closest("a[data-type], button[data-type]"));
    const heading = target.closest("th");
    if (chosen && graph) {
      // The buttons stay under the pointer, though what is above them may change its height.
      const before = chosen.getBoundingClientRect().top;
      type = chosen.dataset.type || "";
      showType();
      graph.chooseType(type);
      scrollBy(0, chosen.matches("button") ? chosen.getBoundingClientRect().top - before : 0);
    }
    if (chosen && graph && chosen.dataset.path !== undefined) {
      event.preventDefault();
      // This leaves a step in the history, so that Back returns to the finding.
      location.hash = "flames";
      one(document, "#flames").scrollIntoView();
      graph.show(chosen.dataset.path.split(" ").filter(Boolean).map(Number));
    }
    if (heading && heading.querySelector("button")) {
      chooseColumn(heading);
    }
  });
  listContents();
  await redraw();
  if (document.querySelector(".live")) {
    keepUpToDate(redraw);
  }
})();
