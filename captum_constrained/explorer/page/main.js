// Reads the data, and links the panels to one selection.

import { exportRows } from "./csv.js";
import { descriptorsPanel } from "./descriptors.js";
import { find } from "./dom.js";
import { explanationsPanel } from "./explanations.js";
import { featuresPanel } from "./features.js";
import { imagesKind } from "./images.js";
import { Model } from "./model.js";
import { Palette } from "./palette.js";
import { unpack } from "./payload.js";
import { rawPanel } from "./raw.js";
import { Store } from "./state.js";
import { openStatistics } from "./statistics.js";
import { tableKind } from "./table.js";
import { textKind } from "./text.js";
import { toolbar } from "./toolbar.js";

const KINDS = { text: textKind, table: tableKind, images: imagesKind };
const PANELS = [toolbar, featuresPanel, explanationsPanel, descriptorsPanel, rawPanel];

function bindControls(page) {
  const shortcuts = {
    Escape: () => page.store.widen(),
    "/": () => find("#search").select(),
    s: () => openStatistics(page),
    "?": () => find("#help").showModal(),
  };
  addEventListener("keydown", (event) => {
    const isTyping =
      event.target.matches("input") && (event.key !== "Escape" || event.target.value);
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || find("dialog[open]")) return;
    if (!Object.hasOwn(shortcuts, event.key)) return;
    event.preventDefault();
    shortcuts[event.key]();
  });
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
}

async function start() {
  const model = new Model(await unpack(find("#payload").textContent));
  find("#payload").remove();
  Object.assign(find("#question"), { textContent: model.question, title: model.question });
  const store = new Store(model, render);
  const page = { model, store, palette: new Palette(model), kind: KINDS[model.kind](model, store) };
  const panels = PANELS.map((panel) => panel(page));
  function render() {
    page.view = model.select(store.state);
    for (const panel of panels) panel(store.state, page.view);
  }
  bindControls(page);
  render();
  document.body.dataset.ready = model.kind;
}

start().catch((error) => {
  find("#headline").textContent = `This page is incomplete, or this browser too old: ${error}`;
  throw error;
});
