"use strict";
// Sorting tables. One that is cut has hidden rows too, enough to show the largest by any column.
/* exported chooseColumn, sortTable */

/** @param {HTMLTableRowElement} row @param {number} column @returns {number} */
function orderOf(row, column) {
  return Number(row.cells[column].getAttribute("data-order"));
}

/** Sorts by the heading that is marked for it, if there is one.
 * @param {HTMLTableElement} table */
function sortTable(table) {
  const heading = /** @type {HTMLTableCellElement | null} */ (table.querySelector("th[aria-sort]"));
  if (!heading) {
    return;
  }
  const column = heading.cellIndex;
  const limit = Number(table.dataset.limit);
  const sign = heading.getAttribute("aria-sort") === "descending" ? -1 : 1;
  const keyOf = (/** @type {HTMLTableRowElement} */ row) => (limit ? Math.abs(orderOf(row, column)) : orderOf(row, column));
  const textOf = (/** @type {HTMLTableRowElement} */ row) => (heading.classList.contains("text") && row.cells[column].textContent) || "";
  const rows = Array.from(table.tBodies[0].rows).sort(
    (one, other) =>
      sign * (keyOf(one) - keyOf(other) || textOf(one).localeCompare(textOf(other))) ||
      Number(one.dataset.rank) - Number(other.dataset.rank),
  );
  rows.forEach((row, place) => (row.hidden = limit > 0 && place >= limit));
  table.tBodies[0].append(...rows);
}

/** @param {HTMLTableCellElement} heading */
function chooseColumn(heading) {
  const table = /** @type {HTMLTableElement} */ (heading.closest("table"));
  const before = table.dataset.limit ? null : heading.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : heading.classList.contains("number");
  table.querySelectorAll("th").forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  sortTable(table);
}
