// Panel 3: the selected instances, drawn alike so that they can be compared.

import { counted, el, find } from "./dom.js";
import { VirtualList } from "./list.js";
import { blend, GREEN } from "./palette.js";
import { classAfter, classTag, scoreChange, verdict } from "./parts.js";

const [DESCRIPTOR_HEIGHT, STRIP_HEIGHT, STRIP_MARGINS] = [98, 18, 24];

export function descriptorsPanel(page) {
  const { model, store, palette, kind } = page;
  let shown = null;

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

  function draw(row) {
    const width = Math.max(1, list.view.width - STRIP_MARGINS);
    const target = model.classes[model.target[row]];
    const scoreTitle = `Score of ${target}, before and after the change`;
    const after = classAfter(model, row);
    return el(
      "div.descriptor",
      { "data-row": row },
      el(
        "div.head",
        {},
        el("bdi.row-name", {}, `#${model.names[row]}`),
        classTag(page, model.predicted[row]),
        after === null || model.binary ? null : el("bdi.target", {}, `→ ${model.classes[after]}`),
        model.wrong[row] ? el("span.errors", {}, `✕ ${verdict(model, row)}`) : null,
        model.target[row] === model.predicted[row] ? null : el("bdi.target", {}, `${target}:`),
        el("span.score", { title: scoreTitle }, scoreChange(model, row)),
      ),
      kind.strip ? strip(row, width) : null,
      kind.glance(row, store.state, width),
    );
  }

  const list = new VirtualList(find("#descriptors .list"), {
    height: () => DESCRIPTOR_HEIGHT,
    draw,
    isSelected: (row) => row === shown,
    pick: (row) => store.set({ shown: row }),
    move: (row) => store.set({ shown: row }, { minor: true }),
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
