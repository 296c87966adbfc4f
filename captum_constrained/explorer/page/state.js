// The selection, and the steps that led to it.

export const NO_PICK = { explanation: null, cells: [], shown: null };
/** Every row that passes the filters is listed, explained or not. */
export const ALL_LISTED = { ...NO_PICK, part: "all" };
export const NO_FILTER = {
  outcome: null,
  truth: null,
  predicted: null,
  becomes: null,
  where: [],
  word: null,
  lookup: "",
};
export const NO_QUERY = { ...ALL_LISTED, ...NO_FILTER, features: [] };
export const START = { ...NO_QUERY, sort: null, reversed: false, search: "", featureList: 0 };

// A notebook's frame has no address, and its history is the notebook's own.
export const HAS_ADDRESS = location.protocol !== "about:";

export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export class Store {
  #run = null;

  constructor(address, onChange) {
    Object.assign(this, { address, onChange, past: [] }, address.read(location.hash));
    addEventListener("popstate", () => this.#show(address.read(location.hash)));
  }

  /**
   * Change the selection, as one step for Back. Changes in a row with the same `run`, such as the
   * letters of a word, are one step together.
   */
  set(changes, { run = null } = {}) {
    const state = { ...this.state, ...changes };
    if (isSame(state, this.state)) return;
    const isStep = run === null || run !== this.#run;
    if (!HAS_ADDRESS && isStep) this.past.push(this.state);
    try {
      // First, so that the browser updates its history while the panels are drawn.
      const record = isStep ? "pushState" : "replaceState";
      if (HAS_ADDRESS) history[record](null, "", this.address.write(state));
    } finally {
      this.#show({ state }, run); // Safari throws if the address changes too often.
    }
  }

  back() {
    if (this.past.length) this.#show({ state: this.past.pop() });
  }

  /** Change what is selected, and list all of it. */
  filter(changes, options = {}) {
    this.set({ ...ALL_LISTED, ...changes }, options);
  }

  /** Let go of the narrowest part of the selection. */
  widen() {
    const { cells, explanation, features } = this.state;
    if (cells.length || explanation !== null) this.set(NO_PICK);
    else if (features.length) this.filter({ features: features.slice(0, -1) });
    else this.set({ ...NO_QUERY, search: "" });
  }

  #show({ state, warning = "" }, run = null) {
    Object.assign(this, { state, warning });
    this.#run = run;
    this.onChange();
  }
}

export function toggled(ids, id) {
  return ids.includes(id) ? ids.filter((other) => other !== id) : [...ids, id];
}
