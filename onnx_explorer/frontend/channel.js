/**
 * Requests to the kernel. viewer/responder.py describes the messages, and viewer/commands.py their methods.
 * @import { Host } from "./types.js"
 */

const PATIENCE = 700;
const POLL = 120;
const SLOWEST_POLL = 600;

/**
 * @typedef {object} Options
 * @property {AbortSignal} [signal] An aborted request never settles.
 * @property {(share: number | null) => void} [progress]
 * @property {boolean} [background] The view does not count as busy meanwhile.
 *
 * @typedef {{resolve: (result: any) => void, reject: (error: Error) => void, polls: number} & Options} Pending
 */

export class Channel {
  /**
   * @param {Host} host
   * @param {() => void} changed Called when `isBusy` or `trouble` may have changed.
   */
  constructor(host, changed) {
    this.host = host;
    this.changed = changed;
    /** @type {Map<string, Pending>} */
    this.pending = new Map();
    // Every view of a widget hears every reply.
    this.prefix = Math.random().toString(36).slice(2);
    this.count = 0;
    this.timer = 0;
    /** @type {"" | "slow" | "gone"} */
    this.trouble = "";
    this.receive = this.receive.bind(this);
    this.lose = this.lose.bind(this);
    host.on("msg:custom", this.receive);
    host.on("comm_live_update", this.lose);
    // Not every host has a widget manager that answers.
    this.loseIfSaved().catch(() => {});
  }

  /** A widget that was made from a notebook's saved state has no kernel, and no event says so. */
  async loseIfSaved() {
    const model = await this.host.widget_manager?.get_model(this.host.get("_id"));
    if (model?.comm_live === false) this.lose();
  }

  get isBusy() {
    return [...this.pending.values()].some((each) => !each.background);
  }

  /**
   * @param {string} method
   * @param {object} values
   * @param {Options} options
   * @returns {Promise<any>}
   */
  request(method, values = {}, options = {}) {
    return new Promise((resolve, reject) => {
      if (this.trouble === "gone") throw new Error("The kernel is gone. Run the cell again.");
      const id = `${this.prefix}-${this.count++}`;
      this.pending.set(id, { resolve, reject, polls: 0, ...options });
      this.send({ id, method, arguments: values });
      this.changed();
    });
  }

  /** @param {object} message */
  send(message) {
    this.timer ||= window.setTimeout(() => this.report("slow"), PATIENCE);
    try {
      this.host.send(message);
    } catch {
      this.lose();
    }
  }

  /** @param {{id: string, result?: any, error?: string, progress?: number | null}} reply */
  receive({ id, result, error, progress }) {
    window.clearTimeout(this.timer);
    this.timer = 0;
    const request = this.pending.get(id);
    if (request && progress !== undefined && !request.signal?.aborted) {
      request.progress?.(progress);
      const pause = progress === null ? Math.min(SLOWEST_POLL, POLL + 20 * request.polls++) : 0;
      window.setTimeout(() => this.pending.has(id) && this.send({ id }), pause);
    } else if (request) {
      this.pending.delete(id);
      if (progress !== undefined) this.host.send({ id, drop: true });
      else if (request.signal?.aborted) return this.report("");
      else if (error) request.reject(new Error(error));
      else request.resolve(result);
    }
    this.report("");
  }

  /** @param {"" | "slow" | "gone"} trouble */
  report(trouble) {
    if (this.trouble !== "gone") this.trouble = trouble;
    this.changed();
  }

  lose() {
    this.pending.clear();
    this.report("gone");
  }

  dispose() {
    this.host.off("msg:custom", this.receive);
    this.host.off("comm_live_update", this.lose);
    this.pending.clear();
    if (this.trouble !== "gone") this.send({ id: `${this.prefix}-`, leave: true });
    window.clearTimeout(this.timer);
  }
}

/** Runs one job at a time and, of those that arrive meanwhile, only the last. */
export class Latest {
  constructor() {
    this.isRunning = false;
    /** @type {(() => Promise<void>) | null} */
    this.next = null;
  }

  /** @param {() => Promise<void>} job */
  async run(job) {
    this.next = job;
    if (this.isRunning) return;
    this.isRunning = true;
    try {
      while (this.next) {
        const current = this.next;
        this.next = null;
        await current();
      }
    } finally {
      this.isRunning = false;
    }
  }
}
