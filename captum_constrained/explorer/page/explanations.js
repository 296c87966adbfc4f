// Panel 2: the explanations that hold the selected features, with a cell for each instance.

import { CELL_GAP, cellGrid } from "./cells.js";
import { chipLiner } from "./chips.js";
import { counted, el, find, formatCount, refill } from "./dom.js";
import { VirtualList } from "./list.js";
import { featureName, scoreChange, segment, verdict } from "./parts.js";
import { NO_PICK, toggled } from "./state.js";

const [LINE_HEIGHT, REASON_HEIGHT, GROUP_PADDING] = [23, 52, 12];
const [COUNTS_WIDTH, ERRORS_WIDTH] = [90, 34];
const FOLDED_HEIGHT = 112;

export function explanationsPanel(page) {
  const { model, store, kind } = page;
  const pitch = kind.cellSize + CELL_GAP;
  const intoLines = chipLiner(model);
  const linesOf = ({ terms, errors }) =>
    intoLines(terms, list.view.width - COUNTS_WIDTH - (errors ? ERRORS_WIDTH : 0));
  let [lineCounts, countedWidth] = [null, null];
  function headHeight(group) {
    if (group.reason !== null) return REASON_HEIGHT;
    if (countedWidth !== list.view.width) {
      [lineCounts, countedWidth] = [new Uint8Array(2 * model.groups.length), list.view.width];
    }
    const key = 2 * group.id + (group.errors > 0);
    lineCounts[key] ||= linesOf(group).length;
    return 10 + LINE_HEIGHT * lineCounts[key];
  }
  const indent = ({ reason }) => (reason === null && kind.emblem ? pitch + 10 : 0);
  const perLine = (group, width) =>
    Math.max(1, Math.floor((width - 2 * GROUP_PADDING - indent(group) + CELL_GAP) / pitch));
  let outlined = [];

  /** How many of a group's cells to draw. Thumbnails and reasons unfold when picked. */
  function cellCount({ id, rows, reason }, across) {
    if (!kind.thumbnail && reason === null) return rows.length;
    const { explanation, cells } = store.state;
    const isPicked = id === explanation || cells.some((row) => model.groupOf[row] === id);
    const most = across * Math.floor(FOLDED_HEIGHT / pitch);
    if (isPicked || list.items.length === 1 || rows.length <= most) return rows.length;
    // The count of the rest takes a thumbnail's place, or a line under the squares.
    return kind.thumbnail ? most - 1 : most;
  }

  function height(group, width) {
    const across = perLine(group, width);
    const count = cellCount(group, across);
    const note = count < group.rows.length && !kind.thumbnail ? LINE_HEIGHT : 0;
    return headHeight(group) + Math.ceil(count / across) * pitch + note + 9;
  }

  function chips(group) {
    const { features } = store.state;
    const chip = (id) => featureName(model, id, features.includes(id) ? ".chip.on" : ".chip");
    const lines = linesOf(group).map((line) => line.map(chip));
    const hidden = group.terms.length - lines.flat().length;
    if (hidden) lines.at(-1).push(el("span.size", {}, `+${formatCount(hidden)}`));
    return el("div.chips", {}, ...lines.map((line) => el("div", {}, line)));
  }

  function heading(group) {
    const { terms, reason, rows, errors } = group;
    const title = reason ?? terms.map((id) => model.features[id]).join(", ");
    return el(
      "div.head",
      { title, style: `height:${headHeight(group)}px` },
      reason === null ? chips(group) : el("span.reason", {}, reason),
      reason === null && !kind.emblem ? el("span.size", {}, `size ${terms.length}`) : null,
      errors ? el("span.errors", { title: "Wrong predictions" }, `✕ ${formatCount(errors)}`) : null,
      el("b.total", { title: counted(rows.length, kind.noun) }, formatCount(rows.length)),
    );
  }

  function draw(group, from, to) {
    const [head, across] = [headHeight(group), perLine(group, list.view.width)];
    const first = Math.max(0, Math.floor((from - head) / pitch));
    const last = Math.max(0, Math.ceil((to - head) / pitch));
    const count = cellCount(group, across);
    const folded = group.rows.length - count;
    const visible = group.rows.slice(first * across, Math.min(last * across, count));
    const more = el("span.more", { title: "Show all" }, `+${formatCount(folded)}`);
    const grid = cellGrid(page, visible, {
      across,
      left: GROUP_PADDING + indent(group),
      top: head + first * pitch,
      picked: outlined,
      footer: folded && last * across >= count ? more : null,
    });
    return el(
      "div.group",
      {},
      heading(group),
      indent(group) ? kind.emblem(group.rows[0]) : null,
      grid,
    );
  }

  const rowUnder = (event) => event.target.closest(".cells")?.rowAt(event);

  function pick(group, event) {
    const { cells, explanation } = store.state;
    const row = rowUnder(event);
    if (row === undefined) {
      store.set({ ...NO_PICK, explanation: group.id === explanation ? null : group.id });
      return;
    }

    const keepOthers = event.ctrlKey || event.metaKey || event.shiftKey || `${cells}` === `${row}`;
    store.set({ ...NO_PICK, cells: keepOthers ? toggled(cells, row) : [row], shown: row });
  }

  const root = find("#explanations .list");
  root.style.setProperty("--cell", `${kind.cellSize}px`);
  root.addEventListener("pointermove", (event) => {
    const row = rowUnder(event);
    if (row === undefined) {
      root.title = "";
      return;
    }
    root.title = [
      `Row ${model.names[row]}: predicted ${model.classes[model.predicted[row]]}`,
      verdict(model, row),
      `${model.classes[model.target[row]]} ${scoreChange(model, row)}`,
    ]
      .filter(Boolean)
      .join("\n");
  });
  const list = new VirtualList(root, {
    height,
    draw,
    pick,
    isSelected: ({ id }) => id === store.state.explanation,
  });

  return (state, view) => {
    const before = outlined;
    outlined = view.shown === null ? [] : [view.shown, ...state.cells];
    if (list.items === view.groups && !kind.thumbnail && !state.unexplained) {
      const touched = [...before, ...outlined].map((row) => model.groupOf[row]);
      list.redraw(({ id }) => touched.includes(id));
      return;
    }
    const tab = (label, count, unexplained) =>
      segment(label, formatCount(count), state.unexplained === unexplained, () =>
        store.set({ ...NO_PICK, unexplained }),
      );
    refill(find("#views"), [
      tab("Explained", view.matching, false),
      tab("Unexplained", view.unexplained, true),
    ]);
    find("#explanations .note").textContent = state.unexplained
      ? `${counted(view.groups.length, "reason")}, whatever features are selected`
      : `${counted(view.groups.length, kind.groupNoun)}, the most frequent first`;
    const subject = [
      state.features,
      state.unexplained,
      state.outcome,
      state.truth,
      state.predicted,
    ];
    const isNew = list.subject !== subject.join(";");
    list.show(
      view.groups,
      subject.join(";"),
      state.unexplained ? "Nothing here is unexplained." : "No explanation fits this selection.",
    );
    if (isNew && view.shown !== null) {
      list.reveal(view.groups.findIndex(({ id }) => id === model.groupOf[view.shown]));
    }
  };
}
