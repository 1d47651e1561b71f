// The pyvis network (graph.py), drawn by vis-network. The edges of one pair are bundled, so that labels stay readable.

const BUNDLED = 3;
const MOST_PAIRS = 30;

/** Positions by id: each connected group on a ring with its busiest object in the middle, and the groups in rows. */
function arrange(pairs, aspect) {
  const near = new Map();
  for (const [one, other] of pairs.flatMap((pair) => [pair, pair.toReversed()])) near.set(one, (near.get(one) ?? new Set()).add(other));
  const placed = new Set();
  const gather = (id) => (placed.has(id) ? [] : (placed.add(id), [id, ...[...near.get(id)].flatMap(gather)]));
  const groups = [...near.keys()].map(gather).filter((ids) => ids.length).map((ids) => {
    const busiest = ids.reduce((best, id) => (near.get(id).size > near.get(best).size ? id : best));
    const ring = ids.length > 4 && near.get(busiest).size > 2 ? ids.filter((id) => id !== busiest) : ids;
    const radius = ring === ids ? Math.max(115, 36 * ring.length) : Math.max(190, 24 * ring.length);
    const first = ring.length === 2 ? Math.PI : ring.length === 4 ? -0.75 * Math.PI : -Math.PI / 2;
    const points = ids.map((id) => {
      const angle = first + (2 * Math.PI * ring.indexOf(id)) / ring.length;
      return ring.includes(id) ? [id, 1.1 * radius * Math.cos(angle), radius * Math.sin(angle)] : [id, 0, 0];
    });
    return { points, width: 2.2 * radius + 110, height: ring.length === 2 ? 130 : 2 * radius + 110 };
  });
  const rowWidth = Math.sqrt(aspect * groups.reduce((sum, { width, height }) => sum + width * height, 0)) * 1.2;
  const positions = new Map();
  let [left, top, bottom] = [0, 0, 0];
  for (const { points, width, height } of groups) {
    if (left && left + width > rowWidth) [left, top] = [0, bottom];
    for (const [id, x, y] of points) positions.set(id, { x: left + width / 2 + x, y: top + height / 2 + y });
    [left, bottom] = [left + width, Math.max(bottom, top + height)];
  }
  return positions;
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
    const modes = model.isVideo && segments(["Whole clip", "Playhead"], Number(settings.follow), follow);
    const head = h("header", {}, h("h2", {}, "Scene graph"), modes, iconButton("expand", "Fit the graph", () => this.fit()));
    this.element = h("section.rv-card.rv-graph", {}, head, this.canvas, this.legend);

    this.network = new vis.Network(this.canvas, { nodes: this.nodes, edges: this.edges }, model.view.graph.options);
    this.network.on("click", ({ nodes, edges }) => {
      if (nodes.length || !edges.length) return model.select(nodes.length ? { track: nodes[0] } : null);
      const [relation] = this.bundles.get(edges[0]);
      model.selectRelation(relation);
      if (!holds(relation, player.time)) player.visit(relation);
    });
    this.network.on("resize", () => this.fit());
    model.on("filter select theme", () => this.draw());
    player.addEventListener("time", () => settings.follow && this.draw(), { signal });
    signal.addEventListener("abort", () => this.network.destroy());
  }

  fit() {
    const points = Object.values(this.network.getPositions());
    if (!points.length || !this.canvas.clientWidth) return;
    const [[left, right], [top, bottom]] = ["x", "y"].map((axis) => [Math.min, Math.max].map((end) => end(...points.map((point) => point[axis]))));
    const scale = Math.min(1.15, this.canvas.clientWidth / (right - left + 120), this.canvas.clientHeight / (bottom - top + 110));
    this.network.moveTo({ position: { x: (left + right) / 2, y: (top + bottom) / 2 + 10 }, scale });
  }

  draw() {
    const { model } = this;
    const following = model.isVideo && this.settings.follow;
    const now = following ? model.shown.filter((relation) => holds(relation, this.player.time)) : model.shown;
    const pairs = [...Map.groupBy(now, pairOf)];
    this.bundles = new Map(pairs.slice(0, MOST_PAIRS));
    // While they are few, all of the clip's objects keep their places, so that playing moves nothing.
    const ofClip = [...Map.groupBy(model.shown, pairOf).values()];
    const ends = (ofClip.length > MOST_PAIRS ? [...this.bundles.values()] : ofClip).map(([one]) => [one.subject, one.object]);
    const [ink, paper] = [themed(this.element, "text"), themed(this.element, "card")];
    const state = JSON.stringify([ends, now.map(({ index }) => index), model.selection, ink]);
    if (state === this.state) return;
    this.state = state;

    const lit = (relation) => !model.selection || model.isSelected(relation);
    const bright = new Set(now.filter(lit).flatMap(({ subject, object }) => [subject, object]));
    const positions = arrange(ends, this.canvas.clientWidth / this.canvas.clientHeight || 1);
    const moved = positions.size !== this.nodes.length || [...positions.keys()].some((id) => !this.nodes.get(id));
    const face = FONT;
    this.edges.clear();
    if (moved) this.nodes.clear();
    this.nodes.update(
      model.view.graph.nodes.filter(({ id }) => positions.has(id)).map((node) => ({
        ...node,
        ...(moved && positions.get(node.id)),
        color: { border: node.color, background: node.color, highlight: node.color },
        opacity: bright.has(node.id) ? 1 : DIMMED,
        font: { face, color: bright.has(node.id) ? ink : `${ink}55`, background: paper },
      })),
    );
    this.edges.add(
      [...this.bundles].map(([id, relations]) => {
        const edges = relations.map(({ index }) => model.view.graph.edges[index]);
        const labels = [...new Set(edges.map(({ label }) => label))];
        const lines = labels.length > BUNDLED ? [...labels.slice(0, BUNDLED - 1), `+${labels.length - BUNDLED + 1} more`] : labels;
        const { arrows, color, ...edge } = edges[0];
        const on = lit(relations[0]);
        const font = { face, color: on ? ink : `${ink}33`, background: paper };
        return { ...edge, id, label: lines.join("\n"), color: { color, highlight: color, opacity: on ? 1 : DIMMED }, font };
      }),
    );
    if (moved) this.fit();
    const key = `Wider is likelier. ${model.style.novel} and dashes mark novel predicates.`;
    const cut = pairs.length > MOST_PAIRS ? `The best ${MOST_PAIRS} of ${pairs.length} pairs. ` : "";
    this.legend.textContent = model.shown.length ? cut + key : "No relations to draw.";
  }
}
