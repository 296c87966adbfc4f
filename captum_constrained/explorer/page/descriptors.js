// Panel 3: the selected instances, drawn alike so that they can be compared.

import { counted, el, find } from "./dom.js";
import { VirtualList } from "./list.js";
import { blend, GREEN } from "./palette.js";
import { classTag } from "./parts.js";
import { scoreChange, scoreName, verdict, verdictAfter } from "./story.js";

const [DESCRIPTOR_HEIGHT, STRIP_HEIGHT, STRIP_MARGINS] = [114, 18, 24];

export function descriptorsPanel(page) {
  const { model, store, palette, kind } = page;
  let [shown, presses] = [null, 0];

  function strip(row, width) {
    const colour = palette.ofClass(model.predicted[row]);
    const { others, explanation, opacity = 1 } = kind.strip(row, width, STRIP_HEIGHT);
    return el(
      "svg.strip",
      { width, height: STRIP_HEIGHT, style: `background:${blend(colour, 0.18)}` },
      el("path", { d: others, fill: blend(colour, 0.55, "#1b2230"), "fill-opacity": opacity }),
      el("path.explanation", { d: explanation, fill: GREEN }),
    );
  }

  /** The classes have a line to themselves, so that long names have room. */
  function classes(row) {
    if (!model.predictedAfter) return el("div.classes");
    const [before, after] = [model.predicted[row], model.becomes[row]];
    const end = after < 0 ? el("span.hint", {}, model.partOf(row)) : ["→", classTag(page, after)];
    return el("div.classes", {}, classTag(page, before), end);
  }

  function draw(row) {
    const width = Math.max(1, list.view.width - STRIP_MARGINS);
    const error = verdictAfter(model, row) ?? "wrong";
    return el(
      "div.descriptor",
      { "data-row": row },
      el(
        "div.head",
        {},
        el("bdi.row-name", {}, `#${model.names[row]}`),
        model.wrong[row] ? el("span.errors", { title: verdict(model, row) }, `✕ ${error}`) : null,
        el("span.score", { title: scoreName(model, row) }, scoreChange(model, row)),
      ),
      classes(row),
      kind.strip ? strip(row, width) : null,
      kind.glance(row, store.state, width),
    );
  }

  /** Each press of a key is a step for Back, and a key that is held down is one step. */
  function move(row, { repeat }) {
    if (!repeat) presses++;
    store.set({ shown: row }, { run: presses });
  }

  const list = new VirtualList(find("#descriptors .list"), {
    height: () => DESCRIPTOR_HEIGHT,
    draw,
    isSelected: (row) => row === shown,
    pick: (row) => store.set({ shown: row }),
    move,
  });

  return (_, view) => {
    shown = view.shown;
    if (list.items !== view.rows) {
      find("#selected-count").textContent = counted(view.rows.length, kind.noun);
      list.show(view.rows, view.rows, "Nothing is selected.");
    }
    list.reveal(view.rows.indexOf(shown));
    list.markSelected();
  };
}
