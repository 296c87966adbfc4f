// A scrolling list that holds every item and draws only those in view.

import { el } from "./dom.js";

const MARGIN = 60;
let listsMade = 0;

export class VirtualList {
  /**
   * `height(item)` is in pixels. `draw(item, from, to)` makes its element, of which the part
   * between those heights is in view. `pick(item, event)` answers a click or Enter, and
   * `move(item)` the arrow keys.
   */
  constructor(root, { height, draw, pick, move = () => {} }) {
    Object.assign(this, { root, height, draw, pick, move, items: [], tops: [0], cursor: 0 });
    this.name = `list${listsMade++}`;
    this.sheet = root.appendChild(el("div.sheet"));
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

  #paint() {
    const [from, to] = [this.view.top - MARGIN, this.view.top + this.view.height + MARGIN];
    const nodes = [];
    for (let at = this.#indexAt(from); at < this.items.length && this.tops[at] < to; at++) {
      const top = this.tops[at];
      const node = this.draw(this.items[at], from - top, to - top);
      node.id = `${this.name}-${at}`;
      node.dataset.index = at;
      node.setAttribute("role", "option");
      node.setAttribute("aria-posinset", at + 1);
      node.setAttribute("aria-setsize", this.items.length);
      node.style.top = `${top}px`;
      node.style.height = `${this.tops[at + 1] - top}px`;
      nodes.push(node);
    }
    this.sheet.replaceChildren(...nodes);
    this.#markCursor();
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
      this.move(this.items[this.cursor]);
    } else if (event.key === "Enter" || event.key === " ") {
      this.pick(this.items[cursor], event);
    } else return;
    event.preventDefault();
  }
}
