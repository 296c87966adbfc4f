// A state as the part of the address after "#". It names things and does not number them, since
// their numbers change when the page is built again.

import { operatorsFor } from "./columns.js";
import { distinctNames } from "./names.js";
import { isSame, START } from "./state.js";
import { outcomesOf } from "./tallies.js";

// A codec writes a value as text, and reads it back as undefined if this page has no such thing.

function byName(names) {
  let distinct = null;
  const all = () => {
    distinct ??= distinctNames(names);
    return distinct;
  };
  return {
    write: (id) => all()[id],
    read: (text) => (all().includes(text) ? all().indexOf(text) : undefined),
  };
}

const oneOf = (values) => ({ write: String, read: (text) => values.find((v) => `${v}` === text) });
const ANY_TEXT = { write: String, read: String };

function codecsFor(model) {
  const [row, label, feature] = [model.names, model.classes, model.features].map(byName);
  const column = byName(model.allColumns.map(({ name }) => name));
  const groupName = ({ reason, terms }) => reason ?? terms.map(feature.write).sort().join(" & ");
  const explanation = {
    write: (id) => groupName(model.groups[id]),
    read: (text) => model.groups.find((group) => groupName(group) === text)?.id,
  };
  const where = {
    write: (rule) => [column.write(rule.column), rule.operator, rule.value].join("\t"),
    read(text) {
      const [name, operator, ...rest] = text.split("\t");
      const id = column.read(name);
      const fits = id !== undefined && operatorsFor(model.allColumns[id]).includes(operator);
      return fits ? { column: id, operator, value: rest.join("\t") } : undefined;
    },
  };
  return {
    outcome: oneOf(outcomesOf(model)),
    truth: model.truth ? label : oneOf([]),
    predicted: label,
    becomes: label,
    where,
    word: model.kind === "text" ? feature : oneOf([]),
    lookup: ANY_TEXT,
    features: {
      ...feature,
      read: (text) => model.usedFeatures.find((id) => feature.write(id) === text),
    },
    part: oneOf(["explained", "unexplained", "goal met"]),
    explanation,
    cells: row,
    shown: row,
    sort: oneOf(["name", "ratio", "errors", "count"]),
    reversed: oneOf([true]),
    search: ANY_TEXT,
    featureList: oneOf(model.secondList ? [1] : []),
  };
}

export class Address {
  /** `build` tells this page from one made of other data. */
  constructor(model, build) {
    Object.assign(this, { codecs: codecsFor(model), build });
  }

  write(state) {
    const pairs = Object.entries(this.codecs)
      .filter(([key]) => !isSame(state[key], START[key]))
      .flatMap(([key, { write }]) => [state[key]].flat().map((value) => [key, write(value)]));
    return `#${new URLSearchParams(pairs.length ? [...pairs, ["build", this.build]] : [])}`;
  }

  /** The state, and a warning if the address may have meant something else. */
  read(hash) {
    const [given, state, lost] = [new URLSearchParams(hash.slice(1)), { ...START }, []];
    const isOurs = given.size === 0 || given.get("build") === this.build;
    given.delete("build");
    for (const [key, text] of given) {
      const value = Object.hasOwn(this.codecs, key) ? this.codecs[key].read(text) : undefined;
      if (value === undefined) lost.push(`${key} “${text.replaceAll("\t", " ")}”`);
      else state[key] = Array.isArray(START[key]) ? [...new Set([...state[key], value])] : value;
    }
    const warning = [
      isOurs ? "" : "This address is from another build of the page, so it was matched by name.",
      lost.length ? `Not on this page, and left out: ${lost.join(", ")}.` : "",
    ];
    return { state, warning: warning.join(" ").trim() };
  }
}
