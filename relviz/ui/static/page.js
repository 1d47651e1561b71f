// The one owner of the user's work. It keeps that in the tab's storage, so it outlives a reload and the server's visit.
//
// `work.source` is the photo or video, `work.attachment` its saved scene graph or boxes, and `work.waiting` such a file
// that has not met its media. `work.shown` is the {job, question} on screen, and `work.asked` the one under way.
// `work.filled` holds the form's values that an example or a saved scene graph put there.

const STORED = "relviz-work-1";
const ANALYSED_BY = ["source", "attachment", "objects", "more_objects", "start", "end"];
const BASELINE = "clip";

const sameFields = (one, other, names = Object.keys(LABELS)) => names.every((name) => one[name] === other[name]);
const sameEdits = (one, other) => JSON.stringify([one.edits, one.marks]) === JSON.stringify([other.edits, other.marks]);

class Page {
  constructor({ work = {}, form = {}, visit, explorer = { filter: { minScore: settings.minScore } } }) {
    Object.assign(this, { work, visit: new Visit(visit), tasks: new Set(), explorer: new Explorer(h("div"), explorer) });
    const choose = (files) => this.choose(files);
    this.status = new Status(() => this.cancel());
    this.picker = picker(choose, (file) => this.remove(file), (message) => this.status.say("failed", message));
    this.form = new Form(() => this.submit());
    this.form.set(form, work.kind);
    this.notice = h("div.rv-waiting");
    const welcome = h("div.rv-welcome", {},
      h("h2", {}, "Who does what to whom, where and when?"),
      h("p", {}, "Drop in a video or a photo, and name the relations you care about in your own words. Or try an example:"),
      h("div", {}, exampleTiles(choose, 4)),
    );
    this.result = h("div.rv-result", {}, this.notice, this.status.element, welcome, this.explorer.element);
    const library = settings.library && h("a.rv-link", { href: "library" }, "Search the library");
    this.element = h("div.rv", {}, header(library), h("div.rv-page", {}, h("div.rv-side", {}, this.picker.element, this.form.element), this.result));
    addEventListener("pagehide", () => this.save());
    document.addEventListener("visibilitychange", () => this.save());
  }

  /** `start({token, job, question})` hands a question to page.py. */
  mount(parent, start) {
    const first = !this.start;
    this.start = start;
    fill(parent, this.element);
    this.changed();
    if (first) this.resume();
  }

  save() {
    const { work, form, visit, explorer } = this;
    keep(STORED, { work, form: form.values, visit, explorer: explorer.memory });
  }

  /** Bring the picker, the server's files and the stored copy in line with `work` and the tasks. */
  changed() {
    const { source, attachment, waiting } = this.work;
    this.picker.showChoice([source, attachment].filter(Boolean));
    const button = (label, onclick) => h("button.rv-link", { onclick }, label);
    fill(this.notice, waiting && [
      h("span", {}, waiting.conflict ? `${waiting.conflict} It waits for its own photo or video.` : `Now drop in the photo or video that ${waiting.name} has the boxes of.`),
      source && waiting.fits && button(`Use it with ${source.name}`, () => this.open(source, waiting, true)),
      waiting.isScene && button("Open it on its own", () => this.open(null, waiting)),
      iconButton("close", `Remove ${waiting.name}`, () => this.remove(waiting)),
    ]);
    this.status.follow([...this.tasks].at(-1));
    this.visit.keepOnly([source, attachment, waiting, ...[...this.tasks].flatMap(({ files }) => files)].filter(Boolean));
    this.save();
  }

  /** Run `body(task)` with its progress on show, and tell the user if it fails. */
  async run(stage, files, body) {
    const task = new Task(stage, files, () => this.status.draw());
    this.tasks.add(task);
    this.status.say();
    this.changed();
    try {
      await body(task);
    } catch (error) {
      if (task.signal.aborted) return;
      if (error instanceof FileLost) this.lost = error;
      this.status.say("failed", error.field ? `${this.form.blame(error.field)}: ${error.message}` : error.message);
    } finally {
      this.tasks.delete(task);
      this.changed();
    }
  }

  stop(task) {
    task?.abort();
    this.tasks.delete(task);
  }

  cancel() {
    const job = Math.max(...[...this.tasks].map(({ job }) => job ?? 0));
    if (job) this.visit.call(`jobs/${job}/cancel`, {}).catch(() => {});
    const analysing = this.tasks.has(this.asking) && this.work.kind === "video" && !this.view;
    this.tasks.forEach((task) => this.stop(task));
    this.withdraw();
    this.changed();
    this.status.say("told", analysing ? "Cancelled. “More options” can trim a long video." : "Cancelled.");
  }

  // Files

  /** Take what was dropped or picked. Media and its attachment may come together, or one after the other. */
  choose(chosen) {
    const { source, attachment, waiting } = this.work;
    const count = chosen.filter(isAttachment).length;
    if (count > 1 || chosen.length - count > 1) {
      return this.status.say("failed", "Choose one photo or video at a time, with at most one file of boxes or saved JSON.");
    }
    const files = chosen.map((one) => {
      const { name, size, lastModified, example } = one;
      // The work goes on if the same media comes again, or a copy of a file that the server has lost.
      const alike = (known) => known && known.name === name && known.size === size && known.example === example;
      const known = this.lost ? [source, attachment, waiting] : source?.lastModified === lastModified ? [source] : [];
      const file = known.find(alike) ?? { id: String(nextNumber()), name, size, lastModified, example };
      if (one instanceof File) this.visit.contents.set(file.id, one);
      return file;
    });
    const [media, attached] = [files.find((one) => !isAttachment(one)), files.find(isAttachment)];
    if (!files.length) return;
    const inUse = files.every(({ id }) => id === source?.id || id === attachment?.id);
    if (inUse) return this.work.asked || !this.view ? this.resume(true) : this.submit();
    this.open(media ?? source, attached ?? waiting ?? (source ? null : attachment), false, Boolean(media && attached));
  }

  /** Check files before they replace those in use, so that a wrong one costs nothing.
   *  An attachment that seems to be for other media waits, unless the user will `insist`. */
  open(source, attachment, insist = false, together = false) {
    this.stop(this.opening);
    return this.run("Opening", [source, attachment], async (task) => {
      this.opening = task;
      const describe = () => this.visit.call("describe", { source: source?.id, attachment: attachment?.id });
      const { kind, saved, conflict, fits } = await this.visit.withFiles(task, () => task.patiently(describe));
      const { work } = this;
      const waits = attachment && (source ? conflict && !(insist && fits) : !saved);
      if (!waits) {
        if (attachment?.id === work.waiting?.id) work.waiting = null;
        return this.adopt(source, attachment, kind, saved);
      }
      work.waiting = { ...attachment, conflict, fits, isScene: Boolean(saved) };
      if (source && source.id !== work.source?.id) this.adopt(source, null, kind, null, !together);
      this.changed();
      this.notice.scrollIntoView({ block: "nearest" });
    });
  }

  /** Make checked files the ones in use, and ask about them. */
  adopt(source, attachment, kind, saved, ask = true) {
    const { work, form, explorer } = this;
    const otherMedia = source?.id !== work.source?.id;
    if (otherMedia || saved) {
      // What the user typed stays. What came with the last file goes with it, and so does its trim.
      const values = form.values;
      const stale = Object.keys(work.filled ?? {}).filter((name) => values[name] === work.filled[name]);
      if (otherMedia && (work.source || work.attachment)) stale.push("start", "end");
      for (const name of stale) values[name] = "";
      const suggested = Object.entries(settings.examples[source?.example]?.form ?? {}).filter(([name]) => !values[name].trim());
      work.filled = { ...Object.fromEntries(suggested), ...saved?.form };
      form.set({ ...values, ...work.filled }, kind);
    }
    this.stop(this.asking);
    Object.assign(work, { source, attachment, kind, shown: null, asked: null });
    this.view = null;
    explorer.clear();
    if (!source && !attachment) return;
    this.showResult();
    if (ask) this.ask({ ...this.question(), as_saved: Boolean(saved && (saved.hasRelations || !source)) });
    else this.status.say("told", `“Find relations” analyses ${source.name} with the detector's boxes instead.`);
  }

  remove({ id }) {
    const { source, attachment, waiting, kind } = this.work;
    this.status.say();
    if (id === waiting?.id) this.work.waiting = null;
    else if (id === attachment?.id && source) this.adopt(source, null, kind);
    else this.adopt(null, null, null);
    this.changed();
  }

  // Questions

  /** The latest question about the files in use, or else a first one from the form. */
  question() {
    const { source, attachment, asked, shown } = this.work;
    return (asked ?? shown)?.question ?? { source: source?.id, attachment: attachment?.id, ...this.form.values, knowledge: true, edits: [] };
  }

  submit() {
    if (this.tasks.has(this.opening)) return; // It ends by asking what the form then holds.
    if (!this.work.source && !this.work.attachment) return this.status.say("told", "First choose a video or a photo, or an example.");
    this.revise(this.form.values);
  }

  revise(change) {
    this.ask({ ...this.question(), as_saved: false, ...change });
  }

  /** Make one of the edits of edits.py. The server would keep an addition that has no room, so it is refused here. */
  edit(edit) {
    const inView = () => [...this.explorer.model.tracks.values()].filter((track) => track.boxAt(edit.time)).length;
    if (!edit.prompt || inView() < settings.maxObjects) return this.revise({ edits: [...this.question().edits, edit] });
    this.show(this.view); // Takes the drafted box off the picture.
    this.status.say("failed", `The limit of ${settings.maxObjects} objects at one time is reached: remove one first.`);
  }

  rename(track, label) {
    const problem =
      label === null ? null
      : [...label].length > settings.longestName ? `A name can have at most ${settings.longestName} characters.`
      : !/[\p{L}\p{N}]/u.test(label) && `“${label}” is not a name: it needs a letter or a digit.`;
    if (problem) this.status.say("failed", problem);
    else this.edit({ ...track.reference(), new_label: label });
    return !problem;
  }

  /** Ask `question` in place of any that is under way, and show its answer. An old `job` is waited for, if it exists. */
  ask(question, job = nextNumber()) {
    const { work, visit } = this;
    this.stop(this.asking);
    this.lost = null;
    work.asked = { job, question };
    return (this.answering = this.run("Starting", [work.source, work.attachment], async (task) => {
      this.asking = task;
      const followed = this.explorer.followed.map((track) => track.reference());
      const start = () => this.start({ token: visit.token, job, question: { ...question, shown: work.shown?.job, followed } });
      try {
        const answer = await visit.withFiles(task, () => visit.finish(task, job, start));
        const analysed = Boolean(work.shown) && (!sameFields(question, work.shown.question, ANALYSED_BY) || work.shown.names !== answer.names);
        const first = !work.shown;
        Object.assign(work, { shown: { ...work.asked, names: answer.names }, asked: null });
        if (first && question.as_saved) this.admitAll(answer.view.scene.relations);
        this.show(answer.view, analysed && new Map(answer.followed));
        if (first) this.showResult();
      } catch (error) {
        if (task.signal.aborted || error instanceof FileLost) throw error;
        this.asking = null;
        // A field that is refused does not take with it an edit made just before.
        const carriesEdits = error.field && work.shown && !sameEdits(question, work.shown.question);
        if (carriesEdits && !sameFields(question, work.shown.question)) this.ask({ ...work.shown.question, as_saved: false, edits: question.edits, marks: question.marks });
        else this.withdraw();
        throw error;
      }
    }));
  }

  /** Give up the question under way, and put the explorer's switches and names back to what its result has. */
  withdraw() {
    const { asked, shown } = this.work;
    this.work.asked = null;
    if (!asked || !this.view) return;
    if (asked.question.knowledge !== shown.question.knowledge || !sameEdits(asked.question, shown.question)) this.show(this.view);
  }

  /** Pick up the work after a reload, or when a lost file is back. With nothing to pick up, ask only if `anyway`. */
  async resume(anyway = false) {
    const { shown, asked } = this.work;
    if (shown && !this.view) {
      await this.run("Opening", [], async (task) => {
        const state = await task.patiently(() => this.visit.call(`jobs/${shown.job}`)).catch(() => null);
        if (state?.view && this.work.shown === shown) this.show(state.view);
      });
    }
    if (this.work.shown !== shown || this.work.asked !== asked) return; // The user has gone on meanwhile.
    if (asked) this.ask(asked.question, asked.job);
    else if (!this.view && (shown || anyway)) this.ask(this.question());
  }

  /** A saved scene graph was filtered before it was saved, so the threshold drops to show all of it. */
  admitAll(relations) {
    const weakest = relations.at(-1)?.score ?? 1;
    if (relations.length < 100) this.explorer.filter.minScore = Math.min(settings.minScore, Math.floor(weakest * 100) / 100);
  }

  // Results

  /** On a phone the result lies below the form. */
  showResult() {
    if (matchMedia("(max-width: 760px)").matches && !this.status.message) this.result.scrollIntoView();
  }

  show(view, newIds) {
    const { as_saved: saved, checkpoint, knowledge, edits } = this.work.shown.question;
    const figures = (pair) => this.visit.figures(this.work.shown.job, pair);
    const host = {
      download: (kind) => this.download(kind),
      plotly: loadPlotly,
      figures: !saved && ((pair) => this.withResult(() => figures(pair))),
      rename: view.clip && ((track, label) => this.rename(track, label)),
      edit: view.clip && ((edit) => this.edit(edit)),
      restore: edits.length > 0 && (() => this.revise({ edits: [] })),
      setKnowledge: !saved && checkpoint !== BASELINE && ((knowledge) => this.revise({ knowledge })),
      ...(view.clip && checkpoint !== BASELINE && teachingHost(this, view)),
    };
    this.view = view;
    this.explorer.show({ ...view, knowledge }, host, newIds);
  }

  /** Do `action` with the server's copy of the result on screen, which is made again if the server has lost it. */
  async withResult(action) {
    try {
      return await action();
    } catch (error) {
      if (!(error instanceof Expired) || !this.work.shown) throw error;
      await (this.tasks.has(this.asking) ? this.answering : this.ask(this.question()));
      if (this.lost) throw this.lost;
      return action();
    }
  }

  download(kind) {
    const { work, visit } = this;
    this.run("Preparing the download", [work.source, work.attachment], async (task) => {
      const { url } = await this.withResult(() => {
        const [job, wanted] = [nextNumber(), downloadOf(this.explorer, work.shown.job, kind)];
        return visit.finish(task, job, () => visit.call(`downloads/${job}`, wanted));
      });
      // Downloads that start in the same moment replace each other, and the file must outlast this task's end.
      await (this.saving = Promise.resolve(this.saving).then(() => (h("a", { href: url, download: true }).click(), pause(300))));
    });
  }
}

relviz.page = new Page(stored(STORED));
