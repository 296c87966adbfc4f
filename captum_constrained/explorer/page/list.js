// A scrolling list that holds every item and draws only those in view.

import { el, realize } from "./dom.js";

const MARGIN = 20;
let listsMade = 0;

export class VirtualList {
  /**
   * `height(item)` is in pixels. `draw(item, from, to)` describes its element, always with the
   * same tag, of which the part between those heights is in view. `pick(item, event)` answers a
   * click or Enter, and `move(item, event)` the arrow keys.
   */
  constructor(root, { height, draw, pick, move = () => {}, isSelected = () => false }) {
    Object.assign(this, { root, height, draw, pick, move, isSelected });
    Object.assign(this, { items: [], tops: [0], cursor: 0, drawn: new Map() });
    this.name = `list${listsMade++}`;
    this.sheet = root.appendChild(realize(el("div.sheet")));
    this.view = { top: 0, width: root.clientWidth, height: root.clientHeight };
    root.addEventListener("scroll", () => this.#scrolled());
    root.addEventListener("click", (event) => this.#clicked(event));
    root.addEventListener("keydown", (event) => this.#pressed(event));
    new ResizeObserver(() => this.#resized()).observe(root);
  }

  /** Show `items`, from the top if `subject` is not what it was. */
  show(items, subject, emptyText) {
    this.items = items;
    this.root.dataset.empty = items.length ? "" : emptyText;
    this.#measure();
    if (subject !== this.subject) {
      this.subject = subject;
      this.cursor = 0;
      this.#scrollTo(0);
    }
    this.#paint();
  }

  /** Put the keyboard's cursor on an item, and bring it into view. */
  reveal(index) {
    if (index < 0) return;
    this.cursor = index;
    const [top, bottom] = [this.tops[index], this.tops[index + 1]];
    const lowest = Math.min(top, bottom - this.view.height);
    const wanted = Math.min(Math.max(this.view.top, lowest), top);
    if (wanted !== this.view.top) {
      this.#scrollTo(wanted);
      this.#paint();
    }
    this.#markCursor();
  }

  #scrollTo(top) {
    if (top !== this.view.top) this.root.scrollTop = top;
    this.view.top = top;
  }

  #measure() {
    for (const each of this.drawn.values()) each.isStale = true;
    this.tops = new Float64Array(this.items.length + 1);
    this.items.forEach((item, index) => {
      this.tops[index + 1] = this.tops[index] + this.height(item, this.view.width);
    });
    this.sheet.style.height = `${this.tops.at(-1)}px`;
  }

  #indexAt(height) {
    let [low, high] = [0, this.items.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.tops[middle] <= height) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** Draw again the items in view that `isStale` picks. */
  redraw(isStale) {
    for (const [index, each] of this.drawn) each.isStale = isStale(this.items[index]);
    this.#paint();
  }

  markSelected() {
    for (const [index, { node }] of this.drawn) {
      node.setAttribute("aria-selected", this.isSelected(this.items[index]));
    }
  }

  /** Draw what has come into view, on the nodes of what has left it, and keep the rest. */
  #paint() {
    const [from, to] = [this.view.top - MARGIN, this.view.top + this.view.height + MARGIN];
    const [earlier, drawn] = [this.drawn, new Map()];
    const [first, end] = [this.#indexAt(from), Math.min(this.#indexAt(to) + 1, this.items.length)];
    const spare = [...earlier].filter(([at]) => at < first || at >= end).map(([, old]) => old.node);
    // If some items stay, the spare nodes are out of order, and would push those along.
    if (spare.length < earlier.size) for (const node of spare) node.remove();
    for (let at = first; at < end; at++) {
      const [top, bottom] = [this.tops[at], this.tops[at + 1]];
      const part = [Math.max(from, top) - top, Math.min(to, bottom) - top];
      const kept = earlier.get(at);
      if (kept && !kept.isStale && kept.part[0] <= part[0] && kept.part[1] >= part[1]) {
        drawn.set(at, kept);
      } else {
        const node = realize(this.#item(at, part), kept?.node ?? spare.shift());
        drawn.set(at, { part, node, isStale: false });
      }
    }
    for (const node of spare) node.remove();
    let next = this.sheet.firstChild;
    for (const { node } of drawn.values()) {
      if (node === next) next = node.nextSibling;
      else this.sheet.insertBefore(node, next);
    }
    this.drawn = drawn;
    this.markSelected();
    this.#markCursor();
  }

  #item(index, part) {
    const item = this.draw(this.items[index], ...part);
    Object.assign(item.attributes, {
      id: `${this.name}-${index}`,
      "data-index": index,
      role: "option",
      "aria-posinset": index + 1,
      "aria-setsize": this.items.length,
      style: `top:${this.tops[index]}px;height:${this.tops[index + 1] - this.tops[index]}px`,
    });
    return item;
  }

  #markCursor() {
    const id = `${this.name}-${this.cursor}`;
    for (const node of this.sheet.children) node.classList.toggle("cursor", node.id === id);
    this.root.setAttribute("aria-activedescendant", id);
  }

  #scrolled() {
    if (this.root.scrollTop === this.view.top) return;
    this.view.top = this.root.scrollTop;
    this.#paint();
  }

  #resized() {
    const { clientWidth: width, clientHeight: height } = this.root;
    if (width === this.view.width && height === this.view.height) return;
    Object.assign(this.view, { width, height });
    this.#measure();
    this.#paint();
  }

  #clicked(event) {
    const node = event.target.closest("[data-index]");
    if (node === null) return;
    this.cursor = Number(node.dataset.index);
    this.pick(this.items[this.cursor], event);
  }

  #pressed(event) {
    if (!this.items.length || event.altKey) return;
    const [cursor, page] = [this.cursor, this.view.height];
    const next = {
      ArrowUp: cursor - 1,
      ArrowDown: cursor + 1,
      PageUp: this.#indexAt(this.tops[cursor] - page),
      PageDown: Math.max(this.#indexAt(this.tops[cursor] + page), cursor + 1),
      Home: 0,
      End: this.items.length - 1,
    }[event.key];
    if (next !== undefined) {
      this.reveal(Math.min(Math.max(next, 0), this.items.length - 1));
      this.move(this.items[this.cursor], event);
    } else if (event.key === "Enter" || event.key === " ") {
      this.pick(this.items[cursor], event);
    } else return;
    event.preventDefault();
  }
}
