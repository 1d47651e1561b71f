// The library page. Its address holds the question, and the tab's storage holds the marks.

const STORED = "relviz-library-1";
const PAGE_SIZE = 24;

/** One job at a time with its own status line. A new one takes the place of the last. */
class JobSlot {
  constructor(visit) {
    Object.assign(this, { visit, status: new Status(() => (this.stop(), this.status.say("told", "Cancelled."))) });
  }

  stop() {
    if (this.task) this.visit.call(`jobs/${this.job}`, undefined, "DELETE").catch(() => {});
    this.task?.abort();
    this.status.follow((this.task = null));
  }

  /** The job's outcome, or nothing if it failed or was stopped. */
  async run(stage, kind, request) {
    this.stop();
    const { visit, status, job: replaces } = this;
    const [task, job] = ([this.task, this.job] = [new Task(stage, [], () => status.draw()), nextNumber()]);
    status.say();
    status.follow(task);
    try {
      return await visit.withFiles(task, () => visit.finish(task, job, () => visit.call(`${kind}/${job}`, { ...request, replaces })));
    } catch (error) {
      if (!task.signal.aborted) status.say("failed", error.message);
    } finally {
      if (task === this.task) status.follow((this.task = null));
    }
  }

  async download(kind, request) {
    const outcome = await this.run("Preparing the download", kind, request);
    if (outcome) h("a", { href: outcome.url, download: true }).click();
  }
}

class LibraryPage {
  constructor({ marks = [], visit }) {
    Object.assign(this, { marks, visit: new Visit(visit), unranked: 0, cards: [] });
    [this.searching, this.opening, this.saving, this.exporting] = [1, 2, 3, 4].map(() => new JobSlot(this.visit));
    const onsubmit = (event) => (event.preventDefault(), this.submit());
    const onchange = () => this.asked && this.submit();
    this.question = h("input", { type: "search", placeholder: "person holding cup", "aria-label": "Question", autofocus: true, enterkeyhint: "search" });
    this.threshold = h("input", { type: "range", min: 0, max: 1, step: 0.01, "aria-label": "Least score", oninput: () => this.showThreshold(), onchange });
    [this.reading, this.look] = [h("span.rv-figure"), h("input", { type: "checkbox" })];
    const form = h("form.rv-card.rv-search", { role: "search", onsubmit }, this.question, h("button.rv-find", {}, "Search"),
      h("div.rv-toolbar", {},
        h("label.rv-threshold", {}, "Least score", this.threshold, this.reading),
        h("label.rv-check", {}, this.look, "Look through the media for nouns that the detector lacks (slow)"),
      ),
    );
    [this.answerView, this.lessonView] = [h("div.rv-answer"), h("div.rv-lesson")];
    this.dialog = h("dialog.rv-card.rv-opened", { "aria-label": "The hit in the explorer", onclose: () => this.closed() });
    const statuses = [this.searching.status.element, this.saving.status.element];
    this.element = h("div.rv.rv-library", {}, header(h("a.rv-link", { href: "./" }, "One video or photo")), form, statuses, this.answerView, this.dialog);
    addEventListener("popstate", () => this.followAddress());
    addEventListener("pagehide", () => this.save());
  }

  save() {
    keep(STORED, { marks: this.marks, visit: this.visit });
  }

  showThreshold() {
    this.reading.textContent = percent(this.threshold.valueAsNumber);
  }

  // Searching

  followAddress() {
    const query = new URLSearchParams(location.search);
    this.dialog.close();
    this.question.value = query.get("q") ?? "";
    this.threshold.value = query.get("min") ?? settings.minScore;
    this.showThreshold();
    if (this.question.value) return this.search(this.typed);
    this.searching.stop();
    this.asked = null;
    fill(this.answerView, h("div.rv-welcome", {},
      h("h2", {}, "Every moment, in your own words"),
      h("p", {}, "Ask all the videos and photos in this library at once, as in “person holding cup” or “a dog chases the ball”. Mark hits right or wrong, and relviz learns what you mean."),
    ));
  }

  get typed() {
    return { question: this.question.value, min_score: this.threshold.valueAsNumber };
  }

  submit() {
    const address = `?${new URLSearchParams({ q: this.question.value, min: this.threshold.value })}`;
    if (address !== location.search) history.pushState(null, "", address);
    this.search(this.typed, this.look.checked);
  }

  async search(asked, look = false) {
    const { unranked, marks } = this;
    const answer = await this.searching.run("Searching", "searches", { ...asked, look, marks });
    if (!answer) return;
    const listed = asked === this.asked ? this.cards.length : 0;
    Object.assign(this, { asked, answer, cards: [], unranked: Math.max(0, this.unranked - unranked) });
    const grid = h("ul.rv-hits");
    const more = paged(grid, answer.hits, (hit) => this.card(hit), PAGE_SIZE);
    while (!more.hidden && this.cards.length < listed) more.click();
    const notes = h("ul.rv-notes", {}, answer.notes.map((note) => h("li", {}, note)));
    fill(this.answerView, total(answer), readings(answer.readings), notes, this.lessonView, grid, more);
    this.showMarks();
  }

  card(hit) {
    const verdict = () => this.marks.findLast((mark) => sameHit(mark, hit))?.verdict;
    const buttons = verdictButtons(verdict, (given) => this.mark(hit, given));
    this.cards.push(buttons);
    return hitCard(hit, () => this.open(hit), buttons.element);
  }

  // Teaching

  /** The hits are ranked anew after every few marks, so that they do not move at each click. */
  mark(hit, verdict) {
    const marks = [...this.marks.filter((mark) => !sameHit(mark, hit)), ...(verdict === null ? [] : [{ ...recordOf(hit), verdict }])];
    if (marks.length > settings.maxMarks) return alert(`A page holds at most ${plural(settings.maxMarks, "mark")}.`);
    this.marks = marks;
    this.unranked++;
    this.showMarks();
    if (this.unranked >= settings.minMarks && this.canRank) this.search(this.asked);
  }

  get canRank() {
    return this.unranked > 0 && (this.answer.teaching.taught || this.marks.length >= settings.minMarks);
  }

  forget() {
    if (!confirm(`Forget ${plural(this.marks.length, "mark")}, and what was taught?`)) return;
    this.marks = [];
    this.showMarks();
    this.search(this.asked);
  }

  showMarks() {
    const right = this.marks.filter(({ verdict }) => verdict).length;
    const bar = lessonBar({ ...this.answer.teaching, right, wrong: this.marks.length - right }, {
      rank: this.canRank && (() => this.search(this.asked)),
      download: () => this.saving.download("lessons", { marks: this.marks }),
      forget: () => this.forget(),
    });
    bar.hidden = !this.marks.length && !this.answer.hits.length;
    this.lessonView.replaceWith((this.lessonView = bar));
    this.cards.forEach(({ draw }) => draw());
    this.save();
  }

  // The explorer

  open(hit) {
    const { dialog, opening, exporting, visit, asked } = this;
    const minScore = Math.min(asked.min_score, Math.floor(hit.score * 100) / 100);
    const { subject, predicate, object, start, end, time } = hit;
    const memory = { filter: { minScore }, selection: { subject, predicate, object, start, end }, moment: { time, playing: false } };
    const explorer = (this.explorer = new Explorer(h("div"), memory));
    const head = h("header", {}, h("h2", {}, hit.name), iconButton("close", "Back to the hits", () => dialog.close()));
    exporting.status.say();
    fill(dialog, head, exporting.status.element, opening.status.element, explorer.element).showModal();

    /** Show the hit as the marks so far leave it. That also gives the server a copy, if it had lost its own. */
    const load = async () => {
      const answer = await opening.run("Opening", "hits", { ...asked, marks: this.marks, hit: recordOf(hit) });
      if (answer) explorer.show(answer.view, host);
      return answer;
    };
    const host = {
      plotly: loadPlotly,
      figures: (pair) =>
        visit.figures(opening.job, pair).catch((error) => {
          if (error instanceof Expired && !opening.task) load();
          throw error;
        }),
      download: async (kind) => (await load()) && exporting.download("downloads", downloadOf(explorer, opening.job, kind)),
      mark: (relation, verdict) => this.mark({ ...hit, ...relation }, verdict),
    };
    load();
  }

  closed() {
    this.opening.stop();
    this.explorer?.clear();
  }
}

const dark = matchMedia("(prefers-color-scheme: dark)");
(dark.onchange = () => document.body.classList.toggle("dark", dark.matches))();
const page = new LibraryPage(stored(STORED));
document.body.append(page.element);
page.followAddress();
