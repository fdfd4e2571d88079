"use strict";
// A flame graph's controls: zooming, searching and inverting, by mouse and by keyboard.
/* global CallTree, Search, Stacks, colourOf, describe, formatShare, formatValue, layOut, make, nameOfBox, one, runningShare */
/* exported FlameGraph */

const ROW_PIXELS = 20;
/** A box that is narrower than this has no room for a letter. */
const LABEL_PIXELS = 20;

class FlameGraph {
  /** @param {HTMLElement} element @param {any} data @param {string} typeName */
  constructor(element, data, typeName) {
    this.element = element;
    this.canvas = one(element, ".boxes");
    this.field = /** @type {HTMLInputElement} */ (one(element, "input"));
    this.stacks = new Stacks(data);
    this.typeName = typeName;
    /** @type {boolean} */
    this.isInverted = data.isInverted;
    /** The function whose callers are shown.
     * @type {string | null} */
    this.callee = null;
    this.search = new Search(this.stacks, this.field.value);
    /** @type {Generator<Call> | null} */
    this.matches = null;
    this.tree = this.makeTree();
    /** @type {Zoom} */
    this.zoom = { call: this.tree.root, only: null };
    /** In the order of the canvas's children.
     * @type {Box[]} */
    this.boxes = [];
    this.pixels = 0;
    this.listen();
    this.draw();
  }

  /** @returns {CallTree} */
  makeTree() {
    const { types, names } = this.stacks;
    const type = types.find((each) => each.name === this.typeName) || types[0];
    this.matches = null;
    return new CallTree(this.stacks, type, this.isInverted, this.callee === null ? -1 : names.indexOf(this.callee));
  }

  /** Makes the tree anew, and zooms as far along the path as it goes.
   * @param {string[]} path */
  rebuild(path) {
    this.tree = this.makeTree();
    this.zoomTo({ call: this.tree.follow(path), only: null });
  }

  /** @param {Zoom} zoom */
  zoomTo(zoom) {
    this.zoom = zoom;
    this.draw();
  }

  /** @param {string} name */
  chooseType(name) {
    this.typeName = name;
    this.rebuild(this.tree.pathOf(this.zoom.call));
  }

  /** Takes newer stacks, and keeps what the reader has chosen.
   * @param {any} data */
  replace(data) {
    const path = this.tree.pathOf(this.zoom.call);
    const focused = this.boxOf(document.activeElement);
    const focusedPath = focused && this.tree.pathOf(focused.calls[0]);
    this.stacks = new Stacks(data);
    this.search = new Search(this.stacks, this.field.value);
    this.rebuild(path);
    if (focusedPath) {
      const call = this.tree.follow(focusedPath);
      this.focus(this.boxes.find((box) => box.calls.includes(call)), false);
    }
  }

  /** Zooms to a call, given by the numbers of its names.
   * @param {number[]} path */
  show(path) {
    this.isInverted = false;
    this.callee = null;
    this.rebuild(path.map((name) => this.stacks.names[name]));
    this.focus(this.boxes[this.zoom.call.level], true);
  }

  /** @param {boolean} isInverted @param {string | null} callee */
  turn(isInverted, callee) {
    this.isInverted = isInverted;
    this.callee = callee;
    this.rebuild([]);
  }

  nextMatch() {
    let next = this.matches && this.matches.next();
    if (!next || next.done) {
      next = (this.matches = this.search.calls(this.tree)).next();
    }
    if (!next.done) {
      this.zoomTo({ call: next.value, only: null });
      this.canvas.children[next.value.level].scrollIntoView({ block: "nearest" });
    }
  }

  /** @param {EventTarget | null} target @returns {Box | undefined} */
  boxOf(target) {
    return this.boxes[Array.prototype.indexOf.call(this.canvas.children, target)];
  }

  /** One box at a time is a stop for the Tab key.
   * @param {Box | undefined} box @param {boolean} scrolls */
  focus(box, scrolls) {
    if (box) {
      one(this.canvas, "[tabindex='0']").tabIndex = -1;
      const element = /** @type {HTMLElement} */ (this.canvas.children[this.boxes.indexOf(box)]);
      element.tabIndex = 0;
      element.focus({ preventScroll: !scrolls });
    }
  }

  /** @param {Box} box @param {string} key @returns {Box | undefined} */
  neighbour(box, key) {
    const row = this.boxes.filter((each) => each.calls[0].level === box.calls[0].level);
    const children = this.boxes.filter((each) => each.parent === box);
    return new Map([
      ["ArrowUp", box.parent || box],
      ["ArrowDown", children.sort((one, other) => other.width - one.width)[0] || box],
      ["ArrowLeft", row[row.indexOf(box) - 1] || box],
      ["ArrowRight", row[row.indexOf(box) + 1] || box],
    ]).get(key);
  }

  listen() {
    const { canvas, element, field } = this;
    const reset = () => this.turn(this.isInverted, null);
    field.addEventListener("input", () => {
      this.search = new Search(this.stacks, field.value);
      this.matches = null;
      this.draw();
    });
    field.addEventListener("keydown", (event) => event.key === "Enter" && this.nextMatch());
    one(element, ".next").addEventListener("click", () => this.nextMatch());
    one(element, ".invert").addEventListener("click", () => this.turn(!this.isInverted, null));
    one(element, ".callers").addEventListener("click", () => {
      this.turn(true, this.tree.nameOf(this.zoom.call));
      this.focus(this.boxes[0], true);
    });
    one(element, ".reset").addEventListener("click", reset);
    canvas.addEventListener("click", (event) => {
      const box = this.boxOf(event.target);
      if (box) {
        const [call] = box.calls;
        this.zoomTo(box.calls.length > 1 && call.parent ? { call: call.parent, only: box.calls } : { call, only: null });
        this.focus(this.boxes[this.zoom.call.level], true);
      }
    });
    canvas.addEventListener("keydown", (event) => {
      const box = this.boxOf(event.target);
      const next = box && this.neighbour(box, event.key);
      if (event.key === "Escape") {
        reset();
      }
      if (next || event.key === "Escape") {
        this.focus(next || this.boxes[0], true);
        event.preventDefault();
      }
    });
    for (const name of ["pointerover", "focusin"]) {
      canvas.addEventListener(name, (event) => {
        const { title } = /** @type {HTMLElement} */ (event.target);
        one(element, ".detail").textContent = title || one(element, ".detail").textContent;
      });
    }
    window.addEventListener("resize", () => canvas.clientWidth !== this.pixels && this.draw());
  }

  /** @param {Box} box @returns {HTMLElement} */
  drawBox(box) {
    const { tree, search } = this;
    const element = make("button", "box", box.width * this.pixels < LABEL_PIXELS ? "" : nameOfBox(tree, box));
    const hidden = box.isNarrow && this.field.value !== "" ? search.widthIn(tree, box.calls) : 0;
    element.classList.toggle("above", box.isAbove);
    element.classList.toggle("narrow", box.isNarrow);
    element.classList.toggle("found", box.isNarrow ? hidden > 0 : search.matches[box.calls[0].name] === true);
    element.title = describe(tree, box) + (hidden > 0 ? `, with matches of ${formatShare(hidden / tree.whole)}` : "");
    element.setAttribute("aria-label", element.title);
    element.tabIndex = box.calls[0] === this.zoom.call ? 0 : -1;
    element.style.cssText = `left:${100 * box.left}%;width:${100 * box.width}%;top:${ROW_PIXELS * box.calls[0].level}px;--colour:${colourOf(tree, box)}`;
    if (runningShare(box) < 1) {
      element.classList.add("waits");
      element.style.setProperty("--running", `${100 * runningShare(box)}%`);
    }
    return element;
  }

  /** @returns {string} */
  describeMatches() {
    const { tree, search, stacks } = this;
    const width = search.widthIn(tree, [tree.root]);
    if (width === 0) {
      return this.field.value === "" ? "" : "No match";
    }
    return [
      stacks.smallest > 0 ? "At least " : "",
      `${formatShare(width / tree.whole)} matched`,
      stacks.kind === "sizes" ? `: ${formatValue(width, tree.type.unit)}` : "",
      search.isExpression ? ", as a regular expression" : "",
    ].join("");
  }

  /** @returns {string} */
  caption() {
    const { stacks, tree, callee } = this;
    if (tree.root.width === 0) {
      return `There is nothing to draw: ${callee === null ? "no stack" : `no stack through ${callee}`} has any ${tree.type.name}.`;
    }
    return [
      callee !== null ? `The callers of ${callee}, each beneath what it calls.`
        : this.isInverted ? "Inverted: the innermost functions are on top, with their callers beneath."
        : "Each function is above those that it calls.",
      stacks.kind === "sizes" ? "" : "Red has grown and blue has shrunk: the deeper the colour, the larger the change.",
      tree.type.waiting ? "Orange is running and blue is waiting." : "",
      stacks.kind === "pair" ? "Grey is no change, or sampling noise." : "",
      stacks.smallest > 0 ? `To fit, calls under ${formatShare(stacks.smallest)} are summed up as [smaller calls].` : "",
    ].join(" ");
  }

  draw() {
    const { canvas, element, tree } = this;
    this.pixels = canvas.clientWidth;
    this.boxes = tree.root.width > 0 ? layOut(tree, this.zoom, this.pixels || 1000) : [];
    const fragment = document.createDocumentFragment();
    this.boxes.forEach((box) => fragment.append(this.drawBox(box)));
    canvas.replaceChildren(fragment);
    canvas.style.height = `${ROW_PIXELS * this.boxes.reduce((rows, box) => Math.max(rows, box.calls[0].level + 1), 0)}px`;
    one(element, "output").textContent = this.describeMatches();
    one(element, ".caption").textContent = this.caption();
    one(element, ".detail").textContent = this.boxes.length > 0 ? describe(tree, this.boxes[this.zoom.call.level]) : "";
    one(element, ".invert").setAttribute("aria-pressed", String(this.isInverted));
    one(element, ".callers").toggleAttribute("disabled", this.zoom.call === tree.root);
    one(element, ".next").toggleAttribute("disabled", !this.search.matches.includes(true));
  }
}
