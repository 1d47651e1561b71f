// The pyvis network (graph.py), drawn by vis-network. The edges of one pair are bundled, so that labels stay readable.

const FEW_EDGES = 4;
const PIXELS_PER_NODE = 17000;
const MOST_NODES = 24;

/** The first of `pairs` (each a list of relations) that join no more than `room` objects, with few enough edges. */
function fitting(pairs, room) {
  let ids = new Set();
  const fits = ([{ subject, object }]) => {
    const more = new Set([...ids, subject, object]);
    return more.size <= room && (ids = more);
  };
  return pairs.filter(fits).slice(0, Math.round(1.2 * room));
}

/** The lines of a pair's label: its actions if it has any. Up to three fit, or only one in a `busy` graph. */
function caption(relations, edges, busy) {
  return [...new Set(actionsAlone(relations).map(({ index }) => edges[index].label))].slice(0, busy ? 1 : 3);
}

class Graph {
  constructor(model, player, settings, signal) {
    Object.assign(this, { model, player, settings, nodes: new vis.DataSet(), edges: new vis.DataSet() });
    this.canvas = h("div.rv-network");
    this.legend = h("p.rv-hint");
    const follow = (index) => {
      settings.follow = index === 1;
      this.draw();
    };
    const modes = model.isVideo && segments(["Whole clip", "Playhead"], settings.follow ? 1 : 0, follow);
    this.element = h("section.rv-card.rv-graph");
    fill(this.element, h("header", {}, h("h2", {}, "Scene graph"), modes, enlarger(this.element)), this.canvas, this.legend);

    this.network = new vis.Network(this.canvas, { nodes: this.nodes, edges: this.edges }, model.view.graph.options);
    this.network.on("click", ({ nodes, edges }) => {
      if (nodes.length) return model.select({ track: nodes[0] }), player.reveal(model.tracks.get(nodes[0]));
      if (!edges.length) return model.select(null);
      const [relation] = this.bundles.get(edges[0]);
      model.selectRelation(relation);
      if (!holds(relation, player.time)) player.goToPeak(relation);
    });
    const resizing = new ResizeObserver(() => this.draw());
    resizing.observe(this.canvas);
    model.on("filter select theme", () => this.draw());
    player.addEventListener("time", () => settings.follow && this.draw(), { signal });
    signal.addEventListener("abort", () => (resizing.disconnect(), this.network.destroy()));
  }

  draw() {
    const { model } = this;
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width) return;
    const room = clamp(Math.round((width * height) / PIXELS_PER_NODE), 6, MOST_NODES);
    const following = model.isVideo && this.settings.follow;
    const now = model.salient.filter((relation) => !following || holds(relation, this.player.time));
    const pairs = [...Map.groupBy(now, pairOf).values()];
    let drawn = fitting(pairs, room);
    if (pairs.some((pair) => model.isSelected(pair[0]) && !drawn.includes(pair))) {
      drawn = fitting(pairs.toSorted(([one], [other]) => model.isSelected(other) - model.isSelected(one)), room);
    }
    this.bundles = new Map(drawn.map((pair) => [pairOf(pair[0]), pair]));
    // While they fit, all of the clip's objects keep their places, so that playing moves nothing.
    const ofClip = [...Map.groupBy(model.salient, pairOf).values()];
    const placed = fitting(ofClip, room).length < ofClip.length ? drawn : ofClip;
    const ends = placed.map(([one]) => [one.subject, one.object]);
    const linesOf = (relations) => caption(relations, model.view.graph.edges, placed.length > FEW_EDGES);
    const [ink, paper] = [themed(this.element, "text"), themed(this.element, "card")];
    const state = JSON.stringify([ends, now.map(({ index }) => index), model.selection, ink, width, height]);
    if (state === this.state) return;
    this.state = state;

    const lit = (relation) => !model.selection || model.isSelected(relation);
    const bright = new Set(now.filter(lit).flatMap(({ subject, object }) => [subject, object]));
    const ids = new Set(ends.flat());
    const scale = clamp(Math.sqrt((width * height) / ids.size) / 210, 0.6, ids.size > 8 ? 0.75 : 1.1);
    const layout = JSON.stringify([ends.toSorted(), width, height]);
    const sizes = placed.map(linesOf).map((lines) => [10 + 6.5 * Math.max(...lines.map(({ length }) => length)), 10 + 14 * lines.length]);
    const moved = layout !== this.layout && arrange(ends, sizes, width - 120, height - 40 - 76 * scale);
    this.layout = layout;
    const text = { face: FONT, size: Math.max(13.5, 11.5 / scale), background: paper };
    this.edges.clear();
    if (moved) this.nodes.clear();
    this.nodes.update(
      model.view.graph.nodes.filter(({ id }) => ids.has(id)).map((node) => ({
        ...node,
        ...(moved && { x: moved.get(node.id)[0] / scale, y: moved.get(node.id)[1] / scale }),
        color: { border: node.color, background: node.color, highlight: node.color },
        opacity: bright.has(node.id) ? 1 : DIMMED,
        font: { ...text, color: bright.has(node.id) ? ink : `${ink}55` },
      })),
    );
    this.edges.add(
      [...this.bundles].map(([id, relations]) => {
        const { arrows, color, ...edge } = model.view.graph.edges[relations[0].index];
        const on = lit(relations[0]);
        const font = { ...text, color: on ? ink : `${ink}44` };
        return { ...edge, id, label: linesOf(relations).join(",\n"), color: { color, highlight: color, opacity: on ? 1 : DIMMED }, font };
      }),
    );
    if (moved) {
      this.network.redraw(); // It takes the canvas's new size only now.
      this.network.moveTo({ position: { x: 0, y: 10 / scale }, scale });
    }
    const key = `Wider is likelier. ${model.style.novel} and dashes mark novel predicates.`;
    const cut = pairs.length > drawn.length && `${drawn.length} of ${pairs.length} pairs. Select an object or enlarge for more.`;
    this.legend.textContent = cut || (model.shown.length ? key : "No relations to draw.");
  }
}
