// Panel 2: the explanations that hold the selected features, with a cell for each instance.

import { CELL_GAP, cellGrid } from "./cells.js";
import { counted, el, find, formatCount, refill } from "./dom.js";
import { groupHeadings } from "./heading.js";
import { VirtualList } from "./list.js";
import { segment } from "./parts.js";
import { NO_PICK, toggled } from "./state.js";
import { classChange, scoreChange, scoreName } from "./story.js";

const [MORE_HEIGHT, GROUP_PADDING, FOLDED_HEIGHT] = [23, 12, 112];

export function explanationsPanel(page) {
  const { model, store, kind } = page;
  const pitch = kind.cellSize + CELL_GAP;
  const headings = groupHeadings(page);
  const indent = ({ reason }) => (reason === null && kind.emblem ? pitch + 10 : 0);
  const perLine = (group, width) =>
    Math.max(1, Math.floor((width - 2 * GROUP_PADDING - indent(group) + CELL_GAP) / pitch));
  const folds = ({ reason }) => Boolean(kind.thumbnail) || reason !== null;
  let [outlined, unfolded] = [[], []];

  /** How many of a group's cells to draw. Thumbnails and reasons unfold when picked. */
  function cellCount(group, across) {
    const [{ length }, most] = [group.rows, across * Math.floor(FOLDED_HEIGHT / pitch)];
    const isOpen = !folds(group) || unfolded.includes(group.id) || list.items.length === 1;
    if (isOpen || length <= most) return length;
    // The count of the rest takes a thumbnail's place, or a line under the squares.
    return kind.thumbnail ? most - 1 : most;
  }

  function height(group, width) {
    const across = perLine(group, width);
    const count = cellCount(group, across);
    const more = count < group.rows.length && !kind.thumbnail ? MORE_HEIGHT : 0;
    return headings.height(group, width) + Math.ceil(count / across) * pitch + more + 9;
  }

  function draw(group, from, to) {
    const { width } = list.view;
    const [head, across] = [headings.height(group, width), perLine(group, width)];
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
    const emblem = indent(group) ? kind.emblem(group.rows[0]) : null;
    return el("div.group", {}, headings.draw(group, width), emblem, grid);
  }

  const rowUnder = (event) =>
    event.target.closest(".more") ? undefined : event.target.closest(".cells")?.rowAt(event);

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

  const tooltip = (row) =>
    `#${model.names[row]}: ${classChange(model, row)}\n${scoreName(model, row)}: ${scoreChange(model, row)}`;

  function drawTabs({ part }, { found, groups }) {
    const { rows, explained, met } = found.sides[0];
    const tab = (label, count, own = label.toLowerCase()) =>
      segment(label, count, part === own, () => store.filter({ part: own }));
    refill(find("#views"), [
      tab("All", rows),
      tab("Explained", explained),
      tab("Unexplained", rows - explained - met),
      model.totals.met ? tab("Goal met", met) : null,
    ]);
    const reasons = groups.length - 1 - groups.findLastIndex(({ reason }) => reason === null);
    find("#group-count").textContent =
      reasons === groups.length && reasons > 0
        ? counted(reasons, "reason")
        : counted(groups.length - reasons, kind.groupNoun);
  }

  const root = find("#explanations .list");
  root.style.setProperty("--cell", `${kind.cellSize}px`);
  root.addEventListener("pointermove", (event) => {
    const row = rowUnder(event);
    root.title = row === undefined ? "" : tooltip(row);
  });
  const isSelected = ({ id }) => id === store.state.explanation;
  const list = new VirtualList(root, { height, draw, pick, isSelected });

  return (state, view) => {
    const groupsOf = (rows) => rows.map((row) => model.groupOf[row]);
    const [touched, wasUnfolded] = [groupsOf(outlined), `${unfolded}`];
    outlined = view.shown === null ? [] : [view.shown, ...state.cells];
    unfolded = [state.explanation, ...groupsOf(state.cells)].filter(
      (id) => id !== null && folds(model.groups[id]),
    );
    const isNew = list.items !== view.groups;
    if (!isNew && `${unfolded}` === wasUnfolded) {
      touched.push(...groupsOf(outlined));
      list.redraw(({ id }) => touched.includes(id));
      return;
    }
    drawTabs(state, view);
    list.show(view.groups, view.groups, "Nothing fits this selection.");
    if (isNew) list.reveal(view.groups.findIndex(({ id }) => id === model.groupOf[view.shown]));
  };
}
