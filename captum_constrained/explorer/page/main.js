// Reads the data, and links the panels to one selection.

import { Address } from "./address.js";
import { exportRows } from "./csv.js";
import { descriptorsPanel } from "./descriptors.js";
import { find } from "./dom.js";
import { explanationsPanel } from "./explanations.js";
import { featuresPanel } from "./features.js";
import { drawFrame } from "./frame.js";
import { imagesKind } from "./images.js";
import { Model } from "./model.js";
import { nameShortener } from "./names.js";
import { Palette } from "./palette.js";
import { unpack } from "./payload.js";
import { queryBar } from "./query.js";
import { rawPanel } from "./raw.js";
import { Selector } from "./selection.js";
import { signalsKind } from "./signals.js";
import { bindSlicer } from "./slicer.js";
import { HAS_ADDRESS, NO_QUERY, Store } from "./state.js";
import { openStatistics } from "./statistics.js";
import { tableKind } from "./table.js";
import { outcomesOf } from "./tallies.js";
import { textKind } from "./text.js";
import { toolbar } from "./toolbar.js";

const KINDS = { text: textKind, table: tableKind, images: imagesKind, signals: signalsKind };
const PANELS = [toolbar, queryBar, featuresPanel, explanationsPanel, descriptorsPanel, rawPanel];

function bindControls(page) {
  const shortcuts = {
    escape: () => page.store.widen(),
    "/": () => find("#search").select(),
    f: () => find("#lookup").select(),
    s: () => openStatistics(page),
    "?": () => find("#help").showModal(),
  };
  addEventListener("keydown", (event) => {
    const [key, { target }] = [event.key.toLowerCase(), event];
    const isTyping = target.matches("input, select") && (key !== "escape" || target.value);
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || find("dialog[open]")) return;
    if (!Object.hasOwn(shortcuts, key)) return;
    event.preventDefault();
    shortcuts[key]();
  });
  find("#back").hidden = HAS_ADDRESS;
  find("#back").onclick = () => page.store.back();
  find("#open-statistics").onclick = shortcuts.s;
  find("#open-help").onclick = shortcuts["?"];
  find("#export").onclick = async ({ currentTarget: button }) => {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    await exportRows(page, page.view.rows).finally(() => button.removeAttribute("aria-busy"));
  };
  for (const dialog of document.querySelectorAll("dialog")) {
    dialog.addEventListener("click", ({ target }) => {
      if (target === dialog || target.matches(".close")) dialog.close();
    });
  }
  bindSlicer(page);
}

/** Work out in idle moments what each filter selects, which the selector then keeps. */
function prepareFilters(selector, [filter, ...rest]) {
  window.requestIdleCallback?.(() => {
    selector.select({ ...NO_QUERY, ...filter });
    if (rest.length) prepareFilters(selector, rest);
  });
}

async function start() {
  const payload = find("#payload");
  const model = new Model(await unpack(payload.textContent));
  payload.remove();
  const store = new Store(new Address(model, payload.dataset.build), render);
  const page = {
    model,
    store,
    selector: new Selector(model),
    palette: new Palette(model),
    columnName: nameShortener(model.allColumns.map(({ name }) => name)),
    className: nameShortener(model.classes),
  };
  page.kind = KINDS[model.kind](page);
  document.body.dataset.kind = model.kind;
  drawFrame(page);
  const panels = PANELS.map((panel) => panel(page));
  function render() {
    page.view = page.selector.select(store.state);
    for (const panel of panels) panel(store.state, page.view);
  }
  bindControls(page);
  render();
  document.body.dataset.ready = "";
  setTimeout(() => page.selector.lookup.prepare(), 100);
  prepareFilters(page.selector, [
    {},
    ...outcomesOf(model).map((outcome) => ({ outcome })),
    ...page.palette.coloured.map((predicted) => ({ predicted })),
  ]);
}

start().catch((error) => {
  find("#headline").textContent = `This page is incomplete, or this browser too old: ${error}`;
  throw error;
});
