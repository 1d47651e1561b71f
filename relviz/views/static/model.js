// The scene, and what the user has made of it: the filter and the selection. Views listen for "filter" and "select".

const SLACK = 1e-3; // Times are stored to the millisecond.
const pairOf = (relation) => `${relation.subject},${relation.object}`;
const holds = (relation, time) => relation.start - SLACK <= time && time <= relation.end + SLACK;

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

  tag() {
    return h("span.rv-tag", { style: `--tint: ${this.colour}` }, this.name);
  }
}

class Model extends EventTarget {
  /** `view` comes from relviz.views.explorer.view. */
  constructor(view, filter) {
    super();
    Object.assign(this, { view, filter, scene: view.scene, style: view.style, media: view.scene.media });
    this.isVideo = this.media.kind === "video";
    this.tracks = new Map(
      this.scene.objects.map((record, index) => [record.id, new Track(record, view.graph.nodes[index], view.spans[index])]),
    );
    this.relations = this.scene.relations.map((relation, index) => ({ ...relation, index }));
    this.relations.sort((one, other) => other.score - one.score);
    this.selection = null;
    this.setFilter({ objects: filter.objects.filter((id) => this.tracks.has(id)) });
  }

  on(events, listener) {
    for (const event of events.split(" ")) this.addEventListener(event, listener);
  }

  /** Change any of `minScore`, `top` (null for all) and `objects` (ids; none means all), as in SceneGraph.filtered. */
  setFilter(change) {
    const { minScore, top } = Object.assign(this.filter, change);
    this.shown = this.relations.filter((one) => one.score >= minScore && this.wanted(one)).slice(0, top ?? Infinity);
    if (this.selection?.relation && !this.shown.includes(this.selection.relation)) this.selection = null;
    this.dispatchEvent(new Event("filter"));
  }

  wanted({ subject, object }) {
    const { objects } = this.filter;
    return !objects.length || objects.includes(subject) || objects.includes(object);
  }

  /** Select {subject, object, relation?} for a pair, {track} for an object, or null. */
  select(selection) {
    this.selection = selection;
    this.dispatchEvent(new Event("select"));
  }

  selectRelation(relation) {
    this.select({ subject: relation.subject, object: relation.object, relation });
  }

  isSelected({ subject, object }) {
    const chosen = this.selection;
    if (!chosen) return false;
    if ("track" in chosen) return chosen.track === subject || chosen.track === object;
    return chosen.subject === subject && chosen.object === object;
  }

  /** The relation to explain: the selected one, or else the best within the selection, or else the best. */
  get focus() {
    return this.selection?.relation ?? this.shown.find((relation) => !this.selection || this.isSelected(relation));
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
