// Switching between sample types, and sorting tables.
(function () {
  "use strict";

  const typeButtons = document.querySelectorAll("nav button");
  for (const chosen of typeButtons) {
    chosen.addEventListener("click", () => {
      for (const button of typeButtons) {
        button.setAttribute("aria-pressed", String(button === chosen));
      }
      for (const panel of document.querySelectorAll("div[data-type]")) {
        const wanted = panel.getAttribute("data-type") === chosen.getAttribute("data-type");
        panel.toggleAttribute("hidden", !wanted);
      }
    });
  }

  /** @param {Element} one @param {Element} other @returns {number} */
  function compareCells(one, other) {
    const difference = Number(one.getAttribute("data-order")) - Number(other.getAttribute("data-order"));
    return difference || (one.textContent || "").localeCompare(other.textContent || "");
  }

  /** @param {HTMLTableElement} table @param {HTMLTableCellElement} heading */
  function sortBy(table, heading) {
    const before = heading.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : heading.classList.contains("number");
    for (const other of table.querySelectorAll("th")) {
      other.removeAttribute("aria-sort");
    }
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const column = heading.cellIndex;
    const rows = Array.from(table.tBodies[0].rows);
    rows.sort((one, other) => (descending ? -1 : 1) * compareCells(one.cells[column], other.cells[column]));
    table.tBodies[0].append(...rows);
  }

  for (const table of document.querySelectorAll("table")) {
    for (const heading of table.querySelectorAll("th")) {
      heading.addEventListener("click", () => sortBy(table, heading));
    }
  }
})();
