// The page's state: its visit on the server, the job that is running, and the explorer that shows the answers.
// A question goes through Gradio (page.py calls `ask`, `answer` and `lose`), since ZeroGPU lends its GPU only there.

const isAttachment = ({ name }) => ATTACHMENTS.some((suffix) => name.toLowerCase().endsWith(suffix));

/** The line above the result: the running stage with a bar, a failure, or nothing. */
class Status {
  constructor(oncancel) {
    [this.text, this.bar] = [h("span"), h("progress")];
    this.button = h("button.rv-button", { onclick: oncancel }, "Cancel");
    this.element = h("div.rv-status", { role: "status" }, this.text, this.bar, this.button);
    this.set("idle");
  }

  set(state, text = "", fraction = 0) {
    this.element.dataset.state = state;
    this.text.textContent = fraction ? `${text}: ${Math.round(fraction * 100)}%` : text;
    if (fraction) this.bar.value = fraction;
    else this.bar.removeAttribute("value");
  }
}

class Page {
  constructor() {
    Object.assign(this, { sources: [], token: null, job: 0, question: {} });
    this.status = new Status(() => this.cancel());
    this.picker = picker((sources) => this.choose(sources), (message) => this.status.set("failed", message));
    this.explorer = new Explorer(h("div"), settings.minScore);
    const welcome = h("div.rv-welcome", {},
      h("h2", {}, "Who does what to whom, where and when?"),
      h("p", {}, "Drop in a video or a photo, and name the relations you care about in your own words. Or try an example:"),
      h("div", {}, exampleTiles((sources) => this.choose(sources), 4)),
    );
    this.result = h("div.rv.rv-result", {}, this.status.element, welcome, this.explorer.element);
    addEventListener("pagehide", () => this.leave());
  }

  mount(name, parent) {
    fill(parent, name === "header" ? header() : name === "picker" ? this.picker.element : this.result);
  }

  /** A saved scene graph and its media, or media and its boxes, may come together or one after the other. */
  choose(chosen) {
    if (!chosen.length) return;
    const [media, attachments] = [chosen.filter((one) => !isAttachment(one)), chosen.filter(isAttachment)];
    if (media.length > 1 || attachments.length > 1) {
      return this.status.set("failed", "Choose one photo or video at a time, with at most one file of boxes or saved JSON.");
    }
    const shown = this.explorer.model?.view;
    const refused = !shown && this.sources.length === 1 && this.status.element.dataset.state === "failed";
    const awaited = this.waiting || (shown && !shown.clip && shown.scene.media.name === media[0]?.name);
    if (!media.length && !refused) media.push(...this.sources.filter((one) => !isAttachment(one)));
    else if (!attachments.length && awaited) attachments.push(...this.sources.filter(isAttachment));
    this.waiting = false;
    this.sources = [...media, ...attachments];
    this.question = { reopen: true, edits: {}, knowledge: true };
    this.picker.showChoice(this.sources);
    this.explorer.clear();
    if (matchMedia("(max-width: 760px)").matches) this.result.scrollIntoView({ behavior: "smooth" });
    this.send();
  }

  /** Open a visit with the chosen files, and ask about it. */
  async send() {
    this.leave();
    const job = this.begin("Uploading");
    const { signal } = (this.uploading = new AbortController());
    try {
      const { token } = await call("visits", { example: this.sources.find((one) => "example" in one)?.example });
      signal.addEventListener("abort", () => navigator.sendBeacon(`relviz/visits/${token}/close`));
      for (const file of this.sources.filter((one) => one instanceof File)) {
        const role = isAttachment(file) ? "attachment" : "source";
        if (job === this.job) await upload(token, role, file, (fraction) => this.status.set("busy", "Uploading", fraction), signal);
      }
      if (job !== this.job) return navigator.sendBeacon(`relviz/visits/${token}/close`);
      this.token = token;
      this.rescore();
    } catch (error) {
      if (job === this.job) this.leave();
      this.end(job, "failed", error.message);
    }
  }

  leave() {
    this.uploading?.abort();
    this.token = this.uploading = null;
  }

  rescore(change = {}) {
    Object.assign(this.question, change);
    document.getElementById("rv-find").click();
  }

  /** Start a job and follow its progress. Only the newest job counts. */
  begin(stage) {
    const job = ++this.job;
    this.status.set("busy", stage);
    const follow = async () => {
      if (job !== this.job) return;
      const progress = this.token && (await call(`visits/${this.token}/progress`).catch(() => null));
      if (job === this.job && progress?.[0]) this.status.set("busy", ...progress);
      setTimeout(follow, 250);
    };
    setTimeout(follow, 250);
    return job;
  }

  end(job, state, message) {
    if (job !== this.job) return;
    this.job++;
    this.status.set(state, message);
  }

  cancel() {
    if (this.token) call(`visits/${this.token}/cancel`, { job: this.job }).catch(() => {});
    else this.leave();
    this.end(this.job, "told", "Cancelled. “More options” can trim a long video.");
  }

  /** The page's half of a jobs.Question. Without a visit it is a job whose answer nobody waits for. */
  ask() {
    if (this.token) return JSON.stringify({ ...this.question, token: this.token, job: this.begin("Starting") });
    if (!this.sources.length) this.status.set("told", "First choose a video or a photo, or an example.");
    else if (!this.uploading) this.send();
    return JSON.stringify({ job: -1 });
  }

  answer({ job, view, error, expired, blank, waiting }) {
    if (job !== this.job) return;
    const retry = expired && !this.retried;
    this.retried = expired;
    if (retry) return this.send();
    this.waiting = waiting;
    this.end(job, waiting ? "told" : error ? "failed" : "idle", error);
    if (blank) this.explorer.clear();
    if (error) return;
    Object.assign(this.question, { reopen: false, edits: view.edits ?? {} });
    const weakest = view.scene.relations.at(-1)?.score ?? 1;
    if (view.saved && view.scene.relations.length < 100) this.explorer.filter.minScore = Math.min(settings.minScore, Math.floor(weakest * 100) / 100);
    this.explorer.show(view, this.host(view));
  }

  lose() {
    this.end(this.job, "failed", LOST);
  }

  host(view) {
    const { edits } = this.question;
    const figures = (pair) => call(`visits/${this.token}/figures${pair ? `?subject=${pair.replace(",", "&target=")}` : ""}`);
    return {
      download: (kind, filter) => this.download(kind, filter),
      plotly: loadPlotly,
      figures: !view.saved && figures,
      edit: view.clip && ((id, label) => this.rescore({ edits: { ...this.question.edits, [id]: label } })),
      restore: Object.keys(edits).length > 0 && (() => this.rescore({ edits: {} })),
      setKnowledge: !view.saved && ((knowledge) => this.rescore({ knowledge })),
    };
  }

  async download(kind, { minScore, top, objects }) {
    if (this.status.element.dataset.state === "busy") return;
    const job = this.begin("Preparing the download");
    try {
      const { url } = await call(`visits/${this.token}/downloads`, { job, kind, min_score: minScore, top, objects });
      if (job === this.job) h("a", { href: url, download: true }).click();
      this.end(job, "idle");
    } catch (error) {
      this.end(job, "failed", error.message);
    }
  }
}

function header() {
  const chip = h("span.rv-device", {}, "Loading the models…");
  (async function watch() {
    const { device, error } = await call("status").catch((failure) => ({ error: failure.message }));
    chip.dataset.state = device ? "ready" : error ? "failed" : "loading";
    chip.textContent = device ? `Running on ${device}` : (error ?? "Loading the models…");
    if (!device) setTimeout(watch, 1000);
  })();
  return h("header.rv.rv-header", {},
    h("h1", {}, h("img", { src: "relviz/logo.svg", alt: "" }), "relviz"),
    h("p", {}, "Relations in videos and photos, in your own words"),
    chip,
    h("a.rv-link", { href: "study/" }, "Rating study"),
  );
}

relviz.page = new Page();
