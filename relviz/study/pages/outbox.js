import { requestJson } from "./common.js";

const RETRY_MS = 3000;
const PATIENCE_MS = 15000;

/** Sends answers one after another, and keeps each until the server confirms it. */
export class Outbox {
  waiting = new Map();
  failure = null;
  #sending = false;
  #timer;

  constructor(address, onChange) {
    this.address = address;
    this.onChange = onChange;
    addEventListener("beforeunload", (event) => {
      if (this.waiting.size) event.preventDefault();
    });
  }

  add(position, answer) {
    this.waiting.set(position, JSON.stringify(answer));
    this.onChange();
    this.send();
  }

  async send() {
    if (this.#sending) return;
    this.#sending = true;
    clearTimeout(this.#timer);
    try {
      while (this.waiting.size) {
        const [[position, body]] = this.waiting;
        const { saved } = await requestJson(`${this.address}/items/${position}`, {
          method: "PUT",
          headers: { "Content-Type": "application/json" },
          body,
          signal: AbortSignal.timeout(PATIENCE_MS),
        });
        if (!saved) throw new Error("The server did not confirm it.");
        // The rater may have changed this answer while it was on its way.
        if (this.waiting.get(position) === body) this.waiting.delete(position);
        this.failure = null;
        this.onChange();
      }
    } catch (error) {
      this.failure = error.message;
      this.#timer = setTimeout(() => this.send(), RETRY_MS);
      this.onChange();
    }
    this.#sending = false;
  }
}
