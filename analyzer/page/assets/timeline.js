"use strict";
// Choosing a span of the timeline, and listing what grew in it. page/timeline_section.c writes the
// data.
/* global SURE_OF_CHANGE, formatChange, formatValue, make, one */
/* exported Timeline */

/** @typedef {{name: string, verdict: string, type: string, path: string, live: number[],
 *             kept: number[], variancePerByte: number}} SiteCurve */
/** @typedef {{milliseconds: number[], labels: string[], total: number[], resident: (number | null)[],
 *             sites: SiteCurve[], rangeLeftOut: number}} TimelineData */

const MOST_RISES = 8;
const MOST_FALLS = 3;
/** A change of less than this share of the largest one explains nothing. */
const SMALL_CHANGE = 0.01;
/** If the heap has fallen below this share of its peak, as at a shutdown, the span at first ends at
 * the peak. */
const FALLEN = 0.75;

/** Blocks that were live at both ends add no noise to the difference.
 * @param {SiteCurve} site @param {number} from @param {number} to @returns {number} */
function deviationOf({ live, kept, variancePerByte }, from, to) {
  return Math.sqrt(variancePerByte * Math.max(0, live[from] + live[to] - 2 * Math.min(kept[from], kept[to])));
}

class Timeline {
  /** @param {HTMLElement} section @param {TimelineData} data */
  constructor(section, data) {
    this.section = section;
    this.data = data;
    this.sliders = [".from", ".to"].map((name) => /** @type {HTMLInputElement} */ (one(section, name)));
    this.from = 0;
    const peak = Math.max(...data.total);
    const last = data.total.length - 1;
    this.to = data.total[last] < FALLEN * peak ? Math.max(data.total.lastIndexOf(peak), 1) : last;
    one(section, ".span").hidden = false;
    this.listen();
    this.draw();
  }

  /** Takes newer data. A span that reached to the end still does.
   * @param {TimelineData} data */
  replace(data) {
    const { milliseconds } = this.data;
    const end = this.to === milliseconds.length - 1 ? Infinity : milliseconds[this.to];
    this.data = data;
    this.choose(this.columnAt(milliseconds[this.from]), this.columnAt(end));
  }

  /** @param {number} time @returns {number} */
  columnAt(time) {
    const times = this.data.milliseconds;
    const after = times.findIndex((each) => each >= time);
    return after < 0 ? times.length - 1 : after > 0 && time - times[after - 1] < times[after] - time ? after - 1 : after;
  }

  /** @param {PointerEvent} event @returns {number} */
  columnUnder(event) {
    const { left, width } = one(this.section, ".chart svg").getBoundingClientRect();
    const times = this.data.milliseconds;
    return this.columnAt(times[0] + ((times[times.length - 1] - times[0]) * (event.clientX - left)) / width);
  }

  /** A span has at least one step.
   * @param {number} one @param {number} other */
  choose(one, other) {
    this.from = Math.min(one, other, this.data.labels.length - 2);
    this.to = Math.max(one, other, this.from + 1);
    this.draw();
  }

  listen() {
    const { section } = this;
    const [from, to] = this.sliders;
    from.addEventListener("input", () => this.choose(from.valueAsNumber, Math.max(this.to, from.valueAsNumber)));
    to.addEventListener("input", () => this.choose(Math.min(this.from, Math.max(to.valueAsNumber - 1, 0)), to.valueAsNumber));
    /** @type {number | null} */
    let anchor = null;
    section.addEventListener("pointerdown", (event) => {
      if (event.button === 0 && /** @type {Element} */ (event.target).closest(".chart svg")) {
        anchor = this.columnUnder(event);
        event.preventDefault();
      }
    });
    window.addEventListener("pointermove", (event) => anchor !== null && this.choose(anchor, this.columnUnder(event)));
    for (const name of ["pointerup", "pointercancel"]) {
      window.addEventListener(name, () => (anchor = null));
    }
  }

  /** Dims the chart outside the span. */
  shade() {
    const times = this.data.milliseconds;
    const [from, to] = [this.from, this.to].map((column) => (100 * (times[column] - times[0])) / (times[times.length - 1] - times[0]));
    one(this.section, ".chart svg").style.cssText = `--from:${from}%;--to:${to}%`;
  }

  /** @param {SiteCurve} site @returns {HTMLElement} */
  drawRow(site) {
    const { from, to } = this;
    const change = site.live[to] - site.live[from];
    const link = make("a", "", site.name);
    link.setAttribute("href", "#flames");
    link.dataset.type = site.type;
    link.dataset.path = site.path;
    const cells = [
      make("td", `number ${change > 0 ? "bad" : "good"}`, formatChange(change, "bytes")),
      make("td", "number optional", formatValue(site.live[from], "bytes")),
      make("td", "number optional", formatValue(site.live[to], "bytes")),
      make("td", "text", site.verdict),
      make("td", "text"),
    ];
    cells[4].append(link);
    this.section.querySelectorAll(".span th").forEach((heading, i) => (cells[i].dataset.title = heading.textContent || ""));
    const row = make("tr");
    row.append(...cells);
    return row;
  }

  drawSites() {
    const { data, from, to, section } = this;
    const changeOf = (/** @type {SiteCurve} */ site) => site.live[to] - site.live[from];
    const changed = data.sites.filter((site) => changeOf(site) !== 0).sort((one, other) => changeOf(other) - changeOf(one));
    const sure = changed.filter((site) => Math.abs(changeOf(site)) > SURE_OF_CHANGE * deviationOf(site, from, to));
    const least = SMALL_CHANGE * Math.max(0, ...sure.map((site) => Math.abs(changeOf(site))));
    const shown = [
      ...sure.filter((site) => changeOf(site) >= least).slice(0, MOST_RISES),
      ...sure.filter((site) => changeOf(site) <= -least).slice(-MOST_FALLS),
    ];
    one(section, ".span tbody").replaceChildren(...shown.map((site) => this.drawRow(site)));
    one(section, ".span table").hidden = shown.length === 0;
    one(section, ".rest").textContent = [
      changed.length === 0 ? "No site changed in this span." : "",
      sure.length > shown.length ? `Sites with smaller changes: ${sure.length - shown.length}.` : "",
      changed.length > sure.length ? `Sites whose changes are within sampling noise: ${changed.length - sure.length}.` : "",
      data.rangeLeftOut > 0 ? `Sites that never changed by more than ${formatValue(data.rangeLeftOut, "bytes")} are not counted here.` : "",
    ].join(" ");
  }

  draw() {
    const { from, to } = this;
    const { labels, total, resident } = this.data;
    [from, to].forEach((column, i) => {
      this.sliders[i].max = String(labels.length - 1);
      this.sliders[i].valueAsNumber = column;
      this.sliders[i].setAttribute("aria-valuetext", labels[column]);
    });
    const [before, after] = [resident[from], resident[to]];
    one(this.section, ".summary").textContent =
      `From ${from === 0 && labels[0] === "0" ? "the start" : labels[from]} to ${labels[to]}, ` +
      `the live heap changed by ${formatChange(total[to] - total[from], "bytes")}` +
      (before && after ? `, and the resident memory by ${formatChange(after - before, "bytes")}.` : ".");
    this.shade();
    this.drawSites();
  }
}
