// The selection, kept in the address so that Back works and a finding can be shared.

export const NO_PICK = { explanation: null, cells: [], shown: null };
export const NO_FILTER = { outcome: null, truth: null, predicted: null };
export const NO_QUERY = { ...NO_PICK, ...NO_FILTER, features: [], unexplained: false };
const START = { ...NO_QUERY, sort: "count", reversed: false, search: "" };

// A notebook's frame has no address, and its history is the notebook's own.
export const HAS_ADDRESS = location.protocol !== "about:";

function toHash(state) {
  const changed = Object.entries(state).filter(([key, value]) => `${value}` !== `${START[key]}`);
  return `#${new URLSearchParams(changed)}`.replaceAll("%2C", ",");
}

/** Addresses get edited, and outlive their pages, so whatever does not fit the data is dropped. */
function fromHash(hash, model) {
  const given = new URLSearchParams(hash.slice(1));
  const ids = (key, { length }) => {
    const numbers = (given.get(key) ?? "").split(",").filter((id) => /^\d+$/.test(id));
    return [...new Set(numbers.map(Number))].filter((id) => id < length);
  };
  const word = (key, choices) => (choices.includes(given.get(key)) ? given.get(key) : START[key]);
  return {
    explanation: ids("explanation", model.groups)[0] ?? null,
    cells: ids("cells", model.names),
    shown: ids("shown", model.names)[0] ?? null,
    outcome: word("outcome", model.truth ? ["errors", "correct"] : []),
    truth: ids("truth", model.truth ? model.classes : [])[0] ?? null,
    predicted: ids("predicted", model.classes)[0] ?? null,
    features: ids("features", model.features),
    unexplained: given.get("unexplained") === "true",
    sort: word("sort", ["name", "ratio", "errors"]),
    reversed: given.get("reversed") === "true",
    search: given.get("search") ?? "",
  };
}

export class Store {
  constructor(model, onChange) {
    this.onChange = onChange;
    this.state = fromHash(location.hash, model);
    this.past = [];
    addEventListener("popstate", () => this.#show(fromHash(location.hash, model)));
  }

  /** Change the selection. A `minor` change, such as a typed letter, is no step for Back. */
  set(changes, { minor = false } = {}) {
    const state = { ...this.state, ...changes };
    const hash = toHash(state);
    if (hash === toHash(this.state)) return;
    if (!HAS_ADDRESS && !minor) this.past.push(this.state);
    try {
      // First, so that the browser updates its history while the panels are drawn.
      if (HAS_ADDRESS) history[minor ? "replaceState" : "pushState"](null, "", hash);
    } finally {
      this.#show(state); // Safari throws if the address changes too often.
    }
  }

  back() {
    if (this.past.length) this.#show(this.past.pop());
  }

  /** Add a feature to the selection or take it out. `alone` drops the others. */
  toggleFeature(id, { alone = false } = {}) {
    const features = alone ? [id] : toggled(this.state.features, id);
    this.set({ ...NO_PICK, features, unexplained: false });
  }

  filter(classes) {
    this.set({ ...NO_PICK, ...NO_FILTER, ...classes });
  }

  /** Let go of the narrowest part of the selection. */
  widen() {
    const { cells, explanation, features } = this.state;
    if (cells.length || explanation !== null) this.set(NO_PICK);
    else if (features.length) this.toggleFeature(features.at(-1));
    else this.set({ ...NO_QUERY, search: "" });
  }

  #show(state) {
    this.state = state;
    this.onChange();
  }
}

export function toggled(ids, id) {
  return ids.includes(id) ? ids.filter((other) => other !== id) : [...ids, id];
}
