// The Rollouts of one namespace, or of all, with trouble first.

/** @import { Key, Rollouts, Summary } from "../types.js" */

/** @param {Key} key */
export const idOf = ({ namespace, name }) => `${namespace}/${name}`;

/** @param {Summary} rollout */
function urgency({ state, stuck, waiting }) {
  if (stuck) return 0;
  if (state === "Degraded") return 1;
  return waiting ? 2 : { Paused: 3, Progressing: 4, Deleting: 5, Unknown: 6, Healthy: 7 }[state];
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

  /** The rows stay while a new stream sends everything again. Those that it does not send are then removed. */
  startResync() {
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
