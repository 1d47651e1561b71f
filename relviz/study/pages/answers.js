import { requestJson, withJson } from "./common.js";

const SYNC_MS = 3000;
const PATIENCE_MS = 15000;
// An answer that is still being typed waits this long for the next key.
const TYPING_MS = 500;

export const isSkipped = (answer) => Boolean(answer) && !Object.keys(answer.ratings).length;
export const isFinished = (answer) => Boolean(answer) && !Object.values(answer.ratings).includes(null);

/**
 * A rater's answers by position, each `{ratings, comment}`, kept in step with the server and so with their other tabs.
 *
 * `onChange()` follows any change, and `onNews()` one that was made elsewhere. Where an item was changed both here and
 * elsewhere, `await preferMine(position, mine, theirs)` decides.
 */
export class Answers {
  /** The error of the last attempt to save, or that of a link which has stopped working. */
  failure = null;
  /** Changes that the server has not confirmed, each an `answer` with the one that it `replaces`. */
  unsaved = new Map();
  #saved = new Map();
  #latest = "0";
  #unconfirmed = null;
  #busy = false;
  #timer;

  constructor(address, handlers) {
    Object.assign(this, { address }, handlers);
  }

  async start() {
    await this.#fetchNews();
    for (const event of ["focus", "online", "visibilitychange"]) addEventListener(event, () => this.sync());
    addEventListener("beforeunload", (event) => {
      if (!this.unsaved.size) return;
      this.sync();
      event.preventDefault();
    });
    this.#syncIn(SYNC_MS);
  }

  get(position) {
    return this.unsaved.get(position)?.answer ?? this.#saved.get(position) ?? null;
  }

  set(position, answer, { typing = false } = {}) {
    const { replaces } = this.unsaved.get(position) ?? { replaces: this.get(position) };
    this.unsaved.set(position, { answer, replaces });
    this.#syncIn(typing ? TYPING_MS : 0);
    this.onChange();
  }

  /** Send all changes, then fetch those made elsewhere. One request runs at a time, so no reply overtakes another. */
  async sync() {
    if (this.#busy) return;
    this.#busy = true;
    let wait = SYNC_MS;
    try {
      while (this.unsaved.size) await this.#send();
      if (!document.hidden && (await this.#fetchNews())) this.onNews();
      this.failure = null;
      if (this.unsaved.size) wait = 0;
    } catch (error) {
      this.failure = this.unsaved.size || error.status === 404 ? error : null;
    }
    this.#busy = false;
    this.#syncIn(wait);
    this.onChange();
  }

  #syncIn(milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.sync(), milliseconds);
  }

  #request(path, options) {
    return requestJson(`${this.address}/${path}`, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });
  }

  async #send() {
    // A change whose reply was lost may have been saved, so it is repeated before any later one.
    const [position, sent] = (this.#unconfirmed ??= this.unsaved.entries().next().value);
    const options = { ...withJson("PUT", { ...sent.answer, replaces: sent.replaces }), keepalive: true };
    const { saved, answer } = await this.#request(`items/${position}`, options).catch((error) => {
      if (error.status < 500) this.#unconfirmed = null;
      throw error;
    });
    if (saved === undefined) throw new Error("The server did not confirm it.");
    this.#unconfirmed = this.failure = null;
    this.#saved.set(position, answer);
    const mine = this.unsaved.get(position);
    const sendAgain = saved ? mine !== sent : await this.preferMine(position, mine.answer, answer);
    if (sendAgain) mine.replaces = answer;
    else this.unsaved.delete(position);
    this.onChange();
  }

  /** Returns whether any answer differs from what this page knew. */
  async #fetchNews() {
    const { answers, latest } = await this.#request(`answers?after=${this.#latest}`);
    const news = Object.entries(answers).filter(
      ([position, answer]) => JSON.stringify(answer) !== JSON.stringify(this.#saved.get(Number(position))),
    );
    for (const [position, answer] of news) this.#saved.set(Number(position), answer);
    this.#latest = latest;
    return news.length > 0;
  }
}
