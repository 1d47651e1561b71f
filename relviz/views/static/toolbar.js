// The threshold, the top N, the object filter and the downloads.

/** A button that opens `content` beneath it, until a click elsewhere. */
function menu(summary, content, signal) {
  const element = h("details.rv-menu", {}, summary, h("div.rv-card", {}, content));
  document.addEventListener("click", ({ target }) => element.contains(target) || (element.open = false), { signal });
  return element;
}

/** `host.download(kind)` saves an export of what the filter leaves. */
function toolbar(model, host, signal) {
  const slide = () => model.setFilter({ minScore: slider.valueAsNumber });
  const slider = h("input", { type: "range", min: 0, max: 1, step: 0.01, "aria-label": "Threshold", oninput: slide });
  const limit = ({ target: { valueAsNumber: top } }) => model.setFilter({ top: top >= 1 ? Math.floor(top) : null });
  const top = h("input", { type: "number", min: 1, placeholder: "all", value: model.filter.top, "data-field": "top", oninput: limit });
  const [reading, count, chosen] = [h("span.rv-figure"), h("span.rv-count"), h("summary")];

  const boxes = new Map([...model.tracks.keys()].map((id) => [id, h("input", { type: "checkbox", onchange: pick })]));
  function pick() {
    model.setFilter({ objects: [...boxes.keys()].filter((id) => boxes.get(id).checked) });
  }
  const choices = [...model.tracks].map(([id, track]) => h("label.rv-check", {}, boxes.get(id), portrait(track), track.name));
  const everything = h("button", { onclick: () => model.setFilter({ objects: [] }) }, "All objects");

  const kinds = {
    overlay: model.view.clip && (model.isVideo ? "Overlay (MP4)" : "Overlay (PNG)"),
    html: "Report (HTML)",
    json: "Scene graph (JSON)",
    csv: "Triplets (CSV)",
    graphml: "Graph (GraphML)",
  };
  const save = (kind) => () => {
    downloads.open = false;
    host.download(kind);
  };
  const items = Object.entries(kinds).map(([kind, label]) => label && h("button", { onclick: save(kind) }, label));
  const downloads = host.download && menu(h("summary", {}, icon("download"), "Download"), items, signal);

  const all = h("button.rv-link", { onclick: () => model.setFilter({}) }, "Show all relations");

  model.on("filter", () => {
    const { minScore, objects, alone } = model.filter;
    all.hidden = !alone;
    slider.value = minScore;
    reading.textContent = percent(minScore);
    count.textContent = `${plural(model.shown.length, "relation")}, ${plural(model.tracks.size, "object")}`;
    chosen.textContent = objects.length === 1 ? model.tracks.get(objects[0]).name : objects.length ? plural(objects.length, "object") : "All objects";
    boxes.forEach((box, id) => (box.checked = objects.includes(id)));
  });
  return h("div.rv-toolbar", {},
    h("label.rv-threshold", {}, "Threshold", slider, reading),
    h("label", {}, "Top", top),
    menu(chosen, [everything, choices], signal),
    all,
    count,
    downloads,
  );
}
