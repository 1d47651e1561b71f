// The scene, and what the user has made of it: the filter and the selection. Views listen for "filter" and "select".

const SLACK = 1e-3; // Times are stored to the millisecond.
const pairOf = (relation) => `${relation.subject},${relation.object}`;
const holds = (relation, time) => relation.start - SLACK <= time && time <= relation.end + SLACK;
const selectionOf = (relation) => ({ subject: relation.subject, object: relation.object, relation });

/** Of one pair's relations, the actions if the first is one, and otherwise all. */
const actionsAlone = (relations) => relations.filter((one, place) => !place || one.isAction || !relations[0].isAction);

class Track {
  constructor(record, node, spans) {
    Object.assign(this, record, { name: node.label, colour: node.color, picture: node.image, spans });
  }

  /** The box at `time`, interpolated between samples, or null while out of view. */
  boxAt(time) {
    if (!this.spans.some(([start, end]) => holds({ start, end }, time))) return null;
    let [low, high] = [0, this.times.length - 1];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (this.times[middle] <= time) low = middle;
      else high = middle;
    }
    const share = clamp((time - this.times[low]) / (this.times[high] - this.times[low] || 1), 0, 1);
    return this.boxes[low].map((side, index) => side + share * (this.boxes[high][index] - side));
  }

  /** Its record with few enough boxes to keep and send. The server finds the object by it in another analysis. */
  reference() {
    const step = Math.ceil(this.times.length / 500);
    const thinned = (list) => list.filter((_, index) => index % step === 0 || index === list.length - 1);
    return { id: this.id, label: this.label, times: thinned(this.times), boxes: thinned(this.boxes) };
  }

  tag() {
    return h("span.rv-tag", { style: `--tint: ${this.colour}` }, this.name);
  }
}

class Model extends EventTarget {
  /** `view` comes from relviz.views.explorer.view, and `selection` from `remembered` of an earlier model. */
  constructor(view, filter, selection) {
    super();
    Object.assign(this, { view, filter, scene: view.scene, style: view.style, media: view.scene.media });
    this.isVideo = this.media.kind === "video";
    this.tracks = new Map(
      this.scene.objects.map((record, index) => [record.id, new Track(record, view.graph.nodes[index], view.spans[index])]),
    );
    this.relations = this.scene.relations.map((relation, index) => ({ ...relation, index, isAction: view.isAction[index] }));
    this.relations.sort((one, other) => other.score - one.score);
    this.selection = selection && { ...selection, relation: this.find(selection) };
    if (!this.selectedIds.every((id) => this.tracks.has(id))) this.selection = null;
    const alone = Boolean(filter.alone && this.selection?.relation);
    this.setFilter({ objects: filter.objects.filter((id) => this.tracks.has(id)), alone });
  }

  /** The selection as plain data, by which another scoring's model finds the same triplet. */
  get remembered() {
    if (!this.selection) return null;
    const { relation, ...rest } = this.selection;
    return relation ? { ...rest, predicate: relation.predicate, start: relation.start, end: relation.end } : rest;
  }

  /** Of a triplet's spans, the one that overlaps `start` to `end` most, or else is nearest. */
  find({ subject, object, predicate, start, end }) {
    const shared = (one) => Math.min(one.end, end) - Math.max(one.start, start);
    const spans = this.relations.filter((one) => one.subject === subject && one.object === object && one.predicate === predicate);
    return spans.sort((one, other) => shared(other) - shared(one))[0];
  }

  get selectedIds() {
    return [this.selection?.track, this.selection?.subject, this.selection?.object].filter((id) => id !== undefined);
  }

  on(events, listener) {
    for (const event of events.split(" ")) this.addEventListener(event, listener);
  }

  /** Change any of `minScore`, `top` (null for all) and `objects` (ids; none means all), as in SceneGraph.filtered.
   *  Or set `alone`, to keep just the selected relation. `shown` is then best first, and `salient` has actions first. */
  setFilter(change) {
    const { minScore, top, alone } = Object.assign(this.filter, { alone: false }, change);
    const passing = this.relations.filter((one) => one.score >= minScore && this.wanted(one));
    this.shown = alone ? [this.selection.relation] : passing.slice(0, top ?? Infinity);
    this.salient = this.shown.toSorted((one, other) => other.isAction - one.isAction);
    this.dispatchEvent(new Event("filter"));
  }

  wanted({ subject, object }) {
    const { objects } = this.filter;
    return !objects.length || objects.includes(subject) || objects.includes(object);
  }

  /** Select {subject, object, relation?} for a pair, {track} for an object, or null. */
  select(selection) {
    const leaving = this.filter.alone && selection?.relation !== this.selection.relation;
    this.selection = selection;
    if (leaving) this.setFilter({});
    this.dispatchEvent(new Event("select"));
  }

  selectRelation(relation) {
    this.select(selectionOf(relation));
  }

  isSelected({ subject, object }) {
    const chosen = this.selection;
    if (!chosen) return false;
    if ("track" in chosen) return chosen.track === subject || chosen.track === object;
    return chosen.subject === subject && chosen.object === object;
  }

  /** The relation to explain: the selected one, which a new scoring may lack, or else the most salient in the selection. */
  get focus() {
    const { selection } = this;
    if (selection?.relation || selection?.predicate) return selection.relation;
    return this.salient.find((relation) => !selection || this.isSelected(relation));
  }

  /** For each typed predicate that nothing bears out at this threshold, its nearest miss. */
  get misses() {
    if (!this.scene.typed) return [];
    const best = new Map(this.relations.filter((one) => this.wanted(one)).reverse().map((one) => [one.predicate, one]));
    return this.scene.predicates
      .map((predicate) => best.get(predicate))
      .filter((nearest) => nearest?.score < this.filter.minScore);
  }

  /** "person riding horse", with each object in its colour. */
  sentence(relation) {
    const mark = relation.novel && h("span.rv-novel", { title: "Novel: not among the training predicates" }, this.style.novel);
    const [subject, object] = [relation.subject, relation.object].map((id) => this.tracks.get(id).tag());
    return h("span.rv-sentence", {}, subject, " ", h("b", {}, relation.predicate, mark), " ", object);
  }
}
