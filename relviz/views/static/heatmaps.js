// The plotly figures of heatmap.py. Here they only get the theme, the filter and the selection.

const MOST_ROWS = 16;

/** `host.figures(pair)` gives a pair's figures, or the overview's for no pair. `host.plotly()` loads the library. */
function heatmaps(model, player, host, settings, signal) {
  const [choices, whole, detail] = [h("div"), h("div"), h("div.rv-pair")];
  const element = h("div.rv-heatmaps", {}, choices, whole, detail);
  const fetched = new Map();
  const figuresOf = (pair) => fetched.get(pair) ?? fetched.set(pair, host.figures(pair)).get(pair);
  const clear = (parent) => parent.querySelectorAll(".js-plotly-plot").forEach((old) => Plotly.purge(old));
  signal.addEventListener("abort", () => clear(element));
  let turn = 0;

  async function plot(parent, { data, layout }, height, onclick) {
    const canvas = h("div");
    parent.append(canvas);
    const look = {
      height,
      margin: { l: 8, r: 8, t: 8, b: 8 },
      font: { family: FONT, size: 12, color: themed(element, "text") },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      dragmode: false,
    };
    await Plotly.newPlot(canvas, structuredClone(data), { ...structuredClone(layout), ...look }, { displayModeBar: false, responsive: true });
    if (onclick) canvas.on("plotly_click", ({ points }) => onclick(points[0]));
  }

  function drawOverview({ data: [cells], layout }) {
    const { pairs, predicates, caption } = layout.meta;
    const wanted = pairs.map(([subject, object], row) => ({ subject, object, row })).filter((pair) => model.wanted(pair));
    const rows = wanted.slice(0, MOST_ROWS);
    const shown = Map.groupBy(model.shown, (one) => `${pairOf(one)},${one.predicate}`);
    const found = (pair, column) => shown.get(`${pairOf(pair)},${predicates[column]}`)?.[0];
    const outline = (x0, x1, y, color, width) => ({ type: "rect", x0: x0 - 0.5, x1: x1 + 0.5, y0: y - 0.5, y1: y + 0.5, line: { color, width } });
    const shapes = rows.flatMap((pair, y) => (model.isSelected(pair) ? [outline(0, predicates.length - 1, y, themed(element, "accent"), 3)] : []));
    const dot = { text: "●", showarrow: false, font: { size: 11, color: "#fff", shadow: "0 0 2px #000" } };
    const annotations = rows.flatMap((pair, y) => predicates.flatMap((_, x) => (found(pair, x) ? [{ ...dot, x, y }] : [])));
    const cut = wanted.length > rows.length ? ` The best ${MOST_ROWS} pairs are drawn: filter by object for others.` : "";
    fill(whole, h("p.rv-hint", {}, `${caption} A dot marks a triplet that passes the filter.${cut}`));
    const data = [{ ...cells, y: rows.map(({ row }) => cells.y[row]), z: rows.map(({ row }) => cells.z[row]) }];
    return plot(whole, { data, layout: { ...layout, shapes, annotations } }, Math.max(220, 100 + 26 * rows.length), ({ pointIndex: [y, column] }) => {
      const { subject, object } = rows[y];
      const relation = found(rows[y], column);
      model.select({ subject, object, relation });
      if (relation) player.goToPeak(relation);
    });
  }

  async function drawPair(pair, figures) {
    fill(detail, !figures.length && h("p.rv-hint", {}, "There are no details for this pair."));
    const [subject, object] = [pair.subject, pair.object].map((id) => model.tracks.get(id));
    const boxes = figures.map(({ layout: { meta } }) =>
      h("div", {}, h("h3", {}, `${meta.title}: `, subject.tag(), " → ", object.tag()), h("p.rv-hint", {}, meta.caption)),
    );
    detail.append(...boxes);
    for (const [index, figure] of figures.entries()) {
      const seek = figure.data[0].type === "heatmap" && (({ x }) => player.seek(x));
      await plot(boxes[index], figure, Math.max(220, 90 + 26 * figure.data[0].y.length), seek);
    }
  }

  async function draw() {
    const mine = ++turn;
    if (!whole.firstChild) fill(whole, h("p.rv-hint", {}, "Drawing…"));
    const [layers] = await Promise.all([figuresOf(null), host.plotly?.()]);
    if (!layers.length) return fill(whole, h("p.rv-empty", {}, "No pair was scored, so there is nothing to draw."));
    const [subject, object] = layers[0].layout.meta.pairs[0];
    const pair = model.selection && "subject" in model.selection ? model.selection : (model.focus ?? { subject, object });
    const figures = await figuresOf(pairOf(pair));
    await new Promise((resolve) => setTimeout(resolve, 60)); // Dragging the threshold asks faster than plotly draws.
    if (mine !== turn || signal.aborted || !element.offsetParent) return;
    const titles = layers.map(({ layout }) => layout.meta.title);
    const layer = Math.max(0, titles.indexOf(settings.layer));
    fill(choices, segments(titles, layer, (index) => ((settings.layer = titles[index]), redraw())));
    element.style.minHeight = `${element.clientHeight}px`;
    clear(element);
    await Promise.all([drawOverview(layers[layer]), drawPair(pair, figures)]);
    element.style.minHeight = "";
  }

  function redraw() {
    draw().catch((error) => {
      fetched.clear();
      fill(whole, h("p.rv-empty", {}, error.message));
    });
  }
  model.on("select theme", () => element.offsetParent && redraw());
  return { element, draw: redraw };
}
