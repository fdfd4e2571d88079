"use strict";
// The stacks of a flame graph, the tree of calls that they make in either direction, and searching
// them. page/flame_data.c writes the data.
/* exported Stacks, CallTree, Search */

/** @typedef {{name: string, unit: string, largestChange: number, values: number[],
 *             bases?: number[], deviations?: number[], waiting?: number[]}} SampleType */

class Stacks {
  /** @param {any} data */
  constructor(data) {
    /** @type {"sizes" | "pair" | "changes"} */
    this.kind = data.kind;
    /** The share under which calls were summed up, or 0.
     * @type {number} */
    this.smallest = data.smallest;
    /** @type {string[]} */
    this.names = data.names;
    /** @type {SampleType[]} */
    this.types = data.types;
    this.count = this.types[0].values.length;
    /** Where each stack begins in `frames`, and where the last one ends. */
    this.starts = new Int32Array(this.count + 1);
    /** @type {number[]} */
    const numbers = data.stacks;
    for (let stack = 0, at = 0; stack < this.count; stack++, at += 2 + numbers[at + 1]) {
      this.starts[stack + 1] = this.starts[stack] + numbers[at] + numbers[at + 1];
    }
    /** Numbers of names, from the outermost frame of each stack. */
    this.frames = new Int32Array(this.starts[this.count]);
    for (let stack = 0, at = 0; stack < this.count; stack++) {
      const shared = numbers[at];
      const before = this.starts[Math.max(stack - 1, 0)];
      this.frames.copyWithin(this.starts[stack], before, before + shared);
      at += 2;
      for (let place = this.starts[stack] + shared; place < this.starts[stack + 1]; place++) {
        this.frames[place] = numbers[at++];
      }
    }
    for (let stack = 0; data.isInverted && stack < this.count; stack++) {
      this.frames.subarray(this.starts[stack], this.starts[stack + 1]).reverse();
    }
  }
}

/** The name of the call that stands for everything. */
const ALL = -1;

/** One box of a graph: the stacks that have the same functions up to it. */
class Call {
  /** @param {number} name @param {Call | null} parent */
  constructor(name, parent) {
    this.name = name;
    this.parent = parent;
    /** @type {number} */
    this.level = parent ? parent.level + 1 : 0;
    /** Pairs of a stack and the place of this call in `frames`.
     * @type {number[]} */
    this.members = [];
    this.width = 0;
    this.value = 0;
    this.base = 0;
    this.variance = 0;
    this.waiting = 0;
    /** Null until they are asked for.
     * @type {Call[] | null} */
    this.children = null;
  }
}

class CallTree {
  /** With `callee`, the tree is that function and its callers.
   * @param {Stacks} stacks @param {SampleType} type @param {boolean} isInverted @param {number} callee */
  constructor(stacks, type, isInverted, callee = ALL) {
    this.stacks = stacks;
    this.type = type;
    this.step = isInverted ? -1 : 1;
    this.root = new Call(callee, null);
    this.whole = 0;
    for (let stack = 0; stack < stacks.count; stack++) {
      this.whole += this.widthOf(stack);
      const first = stacks.starts[stack];
      let place = isInverted ? stacks.starts[stack + 1] : first - 1;
      while (callee !== ALL && --place >= first && stacks.frames[place] !== callee);
      if (this.widthOf(stack) > 0 && (callee === ALL || place >= first)) {
        this.add(this.root, stack, place);
      }
    }
  }

  /** What has gone is as wide as it was.
   * @param {number} stack @returns {number} */
  widthOf(stack) {
    const { values, bases } = this.type;
    return Math.max(Math.abs(values[stack]), bases ? Math.abs(bases[stack]) : 0);
  }

  /** @param {Call} call @param {number} stack @param {number} place */
  add(call, stack, place) {
    const { values, bases, deviations, waiting } = this.type;
    call.members.push(stack, place);
    call.width += this.widthOf(stack);
    call.value += values[stack];
    call.base += bases ? bases[stack] : 0;
    call.variance += deviations ? deviations[stack] ** 2 : 0;
    call.waiting += waiting ? waiting[stack] : 0;
  }

  /** Callees are in the order of their names, so that they keep their places. Callers are by size.
   * @param {Call} call @returns {Call[]} */
  childrenOf(call) {
    if (call.children) {
      return call.children;
    }
    const { frames, starts, names } = this.stacks;
    /** @type {Map<number, Call>} */
    const children = new Map();
    /** @type {Call | undefined} */
    let child;
    for (let i = 0; i < call.members.length; i += 2) {
      const stack = call.members[i];
      const place = call.members[i + 1] + this.step;
      if (place >= starts[stack] && place < starts[stack + 1]) {
        child = child && child.name === frames[place] ? child : children.get(frames[place]);
        if (!child) {
          children.set(frames[place], (child = new Call(frames[place], call)));
        }
        this.add(child, stack, place);
      }
    }
    call.children = Array.from(children.values()).sort(
      (one, other) =>
        (this.step < 0 && other.width - one.width) || (names[one.name] < names[other.name] ? -1 : 1),
    );
    return call.children;
  }

  /** Goes as far along these names as there are calls.
   * @param {string[]} path @returns {Call} */
  follow(path) {
    let call = this.root;
    for (const name of path) {
      const child = this.childrenOf(call).find((each) => this.nameOf(each) === name);
      if (!child) {
        break;
      }
      call = child;
    }
    return call;
  }

  /** @param {Call} call @returns {string[]} */
  pathOf(call) {
    const path = [];
    for (; call.parent; call = call.parent) {
      path.push(this.nameOf(call));
    }
    return path.reverse();
  }

  /** @param {Call} call @returns {string} */
  nameOf(call) {
    return call.name === ALL ? "all" : this.stacks.names[call.name];
  }
}

/** A search is of the stacks themselves, whether or not their boxes are drawn. */
class Search {
  /** The text is looked for as it is. Only if no name has it is it taken as a regular expression.
   * @param {Stacks} stacks @param {string} text */
  constructor(stacks, text) {
    const wanted = text.toLowerCase();
    /** For each name. */
    this.matches = stacks.names.map((name) => text !== "" && name.toLowerCase().includes(wanted));
    this.isExpression = false;
    if (text !== "" && !this.matches.includes(true)) {
      try {
        const expression = new RegExp(text, "i");
        this.matches = stacks.names.map((name) => expression.test(name));
        this.isExpression = true;
      } catch (error) {
        // Then it is text that no name has.
      }
    }
    /** For each stack, the places of its outermost and its innermost match, or -1. */
    this.outermost = new Int32Array(stacks.count).fill(-1);
    this.innermost = new Int32Array(stacks.count).fill(-1);
    for (let stack = 0; text !== "" && stack < stacks.count; stack++) {
      for (let place = stacks.starts[stack]; place < stacks.starts[stack + 1]; place++) {
        if (this.matches[stacks.frames[place]]) {
          this.outermost[stack] = this.outermost[stack] < 0 ? place : this.outermost[stack];
          this.innermost[stack] = place;
        }
      }
    }
  }

  /** Returns the stacks that have a match in the call or beneath it.
   * @param {CallTree} tree @param {Call} call @returns {number[]} */
  stacksIn(tree, call) {
    const found = [];
    for (let i = 0; i < call.members.length; i += 2) {
      const stack = call.members[i];
      const last = tree.step > 0 ? this.innermost[stack] : this.outermost[stack];
      if (last >= 0 && (last - call.members[i + 1]) * tree.step >= 0) {
        found.push(stack);
      }
    }
    return found;
  }

  /** A stack counts once, however many matches it has.
   * @param {CallTree} tree @param {Call[]} calls @returns {number} */
  widthIn(tree, calls) {
    let width = 0;
    for (const call of calls) {
      this.stacksIn(tree, call).forEach((stack) => (width += tree.widthOf(stack)));
    }
    return width;
  }

  /** Yields the matching calls that are beneath no other, that of the largest stack first.
   * @param {CallTree} tree @returns {Generator<Call>} */
  *calls(tree) {
    const stacks = this.stacksIn(tree, tree.root).sort((one, other) => tree.widthOf(other) - tree.widthOf(one));
    const seen = new Set();
    for (const stack of stacks) {
      if (seen.has(stack)) {
        continue;
      }
      let call = tree.root;
      let place = call.members[call.members.findIndex((each, i) => i % 2 === 0 && each === stack) + 1];
      while (!this.matches[call.name]) {
        const name = tree.stacks.frames[(place += tree.step)];
        call = /** @type {Call} */ (tree.childrenOf(call).find((child) => child.name === name));
      }
      call.members.forEach((each, i) => i % 2 === 0 && seen.add(each));
      yield call;
    }
  }
}
