// The Rollouts of one namespace, or of all, with trouble first.

/** @import { Key, Rollouts, Summary } from "../types.js" */

/** @param {Key} key */
export const idOf = ({ namespace, name }) => `${namespace}/${name}`;

/** @param {Summary} rollout */
function urgency({ phase, waiting }) {
  if (phase === "Degraded") return 0;
  return waiting ? 1 : { Paused: 2, Progressing: 3, Healthy: 4 }[phase];
}

/**
 * @param {string} a
 * @param {string} b
 */
const compare = (a, b) => Number(a > b) - Number(a < b);

export class Store {
  /** @type {Map<string, Summary>} */
  #byId = new Map();
  /** @type {Set<string>} Known from an earlier stream, and not yet named by this one. */
  #unconfirmed = new Set();
  /** @type {Summary[]} */
  sorted = [];
  isComplete = false;

  /** @param {string} namespace Empty for all. */
  constructor(namespace) {
    this.namespace = namespace;
  }

  /** What is known stays on show while a new stream tells of everything again. */
  doubt() {
    this.#unconfirmed = new Set(this.#byId.keys());
    this.isComplete = false;
  }

  /** @param {Rollouts} news */
  apply({ put, deleted, complete }) {
    for (const rollout of put) {
      this.#byId.set(idOf(rollout), rollout);
      this.#unconfirmed.delete(idOf(rollout));
    }
    for (const id of [...deleted.map(idOf), ...(complete ? this.#unconfirmed : [])]) {
      this.#byId.delete(id);
      this.#unconfirmed.delete(id);
    }
    this.isComplete = complete;
    this.sorted = [...this.#byId.values()].sort(
      (a, b) => urgency(a) - urgency(b) || compare(a.namespace, b.namespace) || compare(a.name, b.name),
    );
  }
}
