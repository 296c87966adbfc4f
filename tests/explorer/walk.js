// A random analyst, run inside the page. Returns the steps taken and the first promise broken.

async ({ seed, steps, words }) => {
  let state = seed;
  const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
  const any = (items) => items[Math.floor(random() * items.length)];
  const one = (selector) => document.querySelector(selector);
  const all = (selector) => [...document.querySelectorAll(selector)].filter((it) => !it.disabled);
  const number = (text) => Number(text.replace(/\D/g, ""));
  const listed = () => number(one("#selected-count").textContent);
  const countIn = (node, selector) => number(node.querySelector(selector).textContent);
  const isPicked = (node) => node.ariaSelected === "true";
  const view = () =>
    ["#query", "#views", "#outcomes", "#raw-name", "#selected-count"]
      .map((selector) => one(selector).textContent)
      .join(" | ");

  function set(field, value) {
    field.value = value;
    for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true }));
  }
  const press = (node, key) =>
    node.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));

  /** Clicks one of these, and returns the number of rows that it promised, if it did. */
  const click = (selector, promise) => () => {
    const node = any(all(selector));
    const promised = node && promise?.(node);
    node?.click();
    return promised;
  };

  const moves = {
    segment: click("#outcomes button, #views button", (node) => countIn(node, ".count")),
    feature: click(".feature", (node) => (isPicked(node) ? undefined : countIn(node, ".count"))),
    group: click(".group", (node) => (isPicked(node) ? undefined : countIn(node, ".total"))),
    link: click("#notice .link, #search-note .link", (node) => number(node.textContent)),
    control: click("#query button, #legend button, #sorters button, #feature-lists button, .motif"),
    descriptor: click(".descriptor"),
    cell() {
      const grid = any(all(".cells"));
      if (!grid) return;
      const { left, top } = grid.getBoundingClientRect();
      const where = { clientX: left + 4, clientY: top + 4, ctrlKey: random() < 0.5 };
      grid.dispatchEvent(new MouseEvent("click", { ...where, bubbles: true }));
    },
    word() {
      const [node, open] = [any(all(".document :is(mark, strong)")), one("#raw-name").textContent];
      const word = node?.textContent.toLowerCase();
      node?.click();
      if (one("#raw-name").textContent !== open) throw new Error("the document was closed");
      if (node && !one("#query").textContent.includes(word)) throw new Error("it did nothing");
    },
    menu() {
      const option = any(all("#toolbar select:not([hidden]) option"));
      const promised = option.textContent.match(/\(([\d,]+)\)$/)?.[1];
      set(option.parentNode, option.value);
      return promised && number(promised);
    },
    statistics() {
      one("#open-statistics").click();
      return click(".matrix button, .pair", (node) => number(node.lastChild.textContent))();
    },
    column() {
      if (one("#open-slicer").hidden) return;
      one("#open-slicer").click();
      const { column, operator, listed, typed, apply } = one("#slicer form").elements;
      for (const menu of [column, operator, listed]) set(menu, any(menu.options)?.value);
      set(typed, any(words));
      const promised = apply.disabled ? undefined : number(apply.textContent);
      (apply.disabled ? one("#slicer .close") : apply).click();
      return promised;
    },
    key() {
      const keys = ["ArrowDown", "ArrowUp", "End", "PageDown", "Enter", "Escape"];
      press(any(all("main .list")), any(keys));
    },
    search: () => set(one("#search"), any([...words, ""])),
    enter: () => void press(one("#search"), "Enter"),
    lookup: () => set(one("#lookup"), any([...words, "", "", ""])),
  };

  async function travel(steps) {
    history.go(steps);
    await new Promise((done) => addEventListener("popstate", done, { once: true }));
  }

  const taken = [];
  try {
    for (let step = 0; step < steps; step++) {
      const name = any(Object.keys(moves));
      const [before, hadRows] = [view(), listed() > 0];
      taken.push(name);
      const promised = moves[name]();
      if (promised && promised !== listed()) throw new Error(`${promised} rows were promised`);
      if (listed() > 0 && !one("#detail .summary")) throw new Error("no row is open");
      // Only typed text can find nothing, and then the page says so and offers a way back.
      if (listed() === 0 && hadRows && name !== "lookup") throw new Error("the page is empty");
      if (listed() === 0 && !(one("#notice").textContent && one("#query .link"))) {
        throw new Error("there is no way back");
      }
      const after = view();
      if (after !== before && name !== "lookup" && random() < 0.1) {
        await travel(-1);
        if (view() !== before) throw new Error(`Back did not lead to ${before}`);
        await travel(1);
        if (view() !== after) throw new Error(`Forward did not lead to ${after}`);
      }
    }
  } catch (error) {
    return { taken, fault: `${error.message} after ${taken.slice(-8)}: ${view()} ${location.hash}` };
  }
  return { taken, fault: null };
};
