// Calls to routes.py, and the tab's visit there. A failure is an Error whose message is a sentence for the user.

const { Explorer, h, fill, icon, iconButton } = relviz;

class Unreachable extends Error {
  message = "The server cannot be reached";
}

/** The server no longer has the visit, or the file or result that was asked for. */
class Expired extends Error {}

/** Neither the server nor the page has a file, as when the page was reloaded and the server restarted. */
class FileLost extends Error {
  constructor({ name }) {
    super(`The server no longer has ${name}. Drop it in again: your words and changes are kept.`);
  }
}

const isAttachment = ({ name }) => settings.attachments.some((suffix) => name.toLowerCase().endsWith(suffix));
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

let lastNumber = 0;
/** A number for a job or a file. It rises, across reloads too. */
const nextNumber = () => (lastNumber = Math.max(lastNumber + 1, Date.now()));

function failure(status, answer) {
  if (answer?.error) return status === 404 ? new Expired(answer.error) : new Error(answer.error);
  return status >= 400 && status < 500 ? new Error(`The server refused the request (HTTP ${status}).`) : new Unreachable();
}

async function call(path, body, method = body ? "POST" : "GET") {
  const request = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), cache: "no-store" };
  const response = await fetch(`relviz/${path}`, request).catch(() => null);
  const answer = await response?.json().catch(() => undefined);
  if (!response?.ok || answer === undefined) throw failure(response?.status, answer);
  return answer;
}

/** Send a file. Only XMLHttpRequest tells how far it has got. */
async function upload(path, file, task) {
  const largest = settings.largest[isAttachment(file) ? "attachment" : "source"];
  if (file.size > largest) throw new Error(`${file.name} is over the limit of ${Number((largest / 1e9).toPrecision(2))} GB.`);
  const request = new XMLHttpRequest();
  request.open("PUT", `relviz/${path}?name=${encodeURIComponent(file.name)}`);
  request.responseType = "json";
  request.upload.onprogress = ({ loaded, total }) => task.report("Uploading", loaded / total);
  task.signal.addEventListener("abort", () => request.abort());
  request.send(file);
  await new Promise((resolve) => (request.onloadend = resolve));
  if (request.status === 200) return;
  if (request.status) throw failure(request.status, request.response);
  await call(`${path.split("/files/")[0]}/jobs/0`); // This throws if the fault is the connection's or the visit's.
  throw new Error(`${file.name} could not be uploaded.`);
}

/** The server's copy of the page's files, and the jobs on them. A file is {id, name, size}, or {id, name, example}. */
class Visit {
  constructor({ token = null, sent = [] } = {}) {
    Object.assign(this, { token, sent, contents: new Map() });
    addEventListener("pagehide", () => this.token && navigator.sendBeacon(`relviz/visits/${this.token}/leave`));
  }

  toJSON() {
    return { token: this.token, sent: this.sent };
  }

  call(path, ...rest) {
    return this.token ? call(`visits/${this.token}/${path}`, ...rest) : Promise.reject(new Expired());
  }

  /** Do `action` once the server has `task.files`. If it has lost them, they are sent again. */
  async withFiles(task, action) {
    for (let again = false; ; again = true) {
      const token = (this.token ??= (await task.patiently(() => call("visits", {}))).token);
      try {
        for (const file of task.files) await task.patiently(() => this.send(file, task));
        return await action();
      } catch (error) {
        if (!(error instanceof Expired) || again) throw error;
        if (token === this.token) Object.assign(this, { token: null, sent: [] });
      }
    }
  }

  async send(file, task) {
    const { token } = this;
    if (this.sent.includes(file.id)) return;
    if (settings.examples[file.example]?.name === file.name) await this.call(`files/${file.id}`, { number: file.example });
    else if (this.contents.has(file.id)) await upload(`visits/${token}/files/${file.id}`, this.contents.get(file.id), task);
    else throw new FileLost(file);
    if (token === this.token) this.sent.push(file.id);
  }

  /** Poll a job until it has an outcome. `start` is called while the server does not know the job. */
  async finish(task, job, start) {
    task.job = job;
    for (let delay = 30, started = -Infinity; ; delay = Math.min(1.3 * delay, 300)) {
      const state = await task.patiently(() => this.call(`jobs/${job}`));
      if (state.error) throw Object.assign(state.expired ? new Expired(state.error) : new Error(state.error), { field: state.field });
      if (state.view || state.url || state.hits) return state;
      if (state.stage) task.report(...state.stage);
      else if (performance.now() - started > 3000) {
        started = performance.now();
        await task.patiently(start);
      }
      await pause(delay);
    }
  }

  /** The heatmaps of a job's result, or those of one pair. */
  figures(job, pair) {
    return this.call(`jobs/${job}/figures${pair ? `?subject=${pair.replace(",", "&target=")}` : ""}`);
  }

  /** Delete every file but `files`, and the visit itself if that leaves none. */
  keepOnly(files) {
    const unused = (id) => !files.some((file) => file.id === id);
    for (const id of [...this.contents.keys()].filter(unused)) this.contents.delete(id);
    for (const id of this.sent.filter(unused)) this.call(`files/${id}`, undefined, "DELETE").catch(() => {});
    this.sent = this.sent.filter((id) => !unused(id));
    if (files.length || !this.token) return;
    call(`visits/${this.token}`, undefined, "DELETE").catch(() => {});
    this.token = null;
  }
}

/** The downloads.Download for what an explorer shows of the job `shown`. */
function downloadOf(explorer, shown, kind) {
  const { filter: { minScore, top, objects, alone }, selection } = explorer.memory;
  return { shown, kind, min_score: minScore, top, objects, alone: alone ? selection : null };
}

function stored(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key)) ?? {};
  } catch {
    return {}; // A browser may forbid storage, as in a frame with cookies blocked.
  }
}

function keep(key, work) {
  try {
    sessionStorage.setItem(key, JSON.stringify(work));
  } catch (error) {
    console.warn("relviz cannot keep this page's work for a reload.", error);
  }
}

let plotly;
function loadPlotly() {
  return (plotly ??= new Promise((onload, reject) => {
    const onerror = () => ((plotly = null), reject(new Unreachable()));
    document.head.append(h("script", { src: "relviz/libraries/plotly.js", onload, onerror }));
  }));
}
