// The table of triplets, the objects, the JSON, the notes, and why a triplet was reported.

const meter = (value) => h("span.rv-meter", { style: `--value: ${clamp(value, 0, 1)}` });
const portrait = (track) => h(track.picture ? "img.rv-portrait" : "span.rv-portrait", { src: track.picture, alt: "", style: `--tint: ${track.colour}` });

function nothingShown(model) {
  const best = model.relations.find((relation) => model.wanted(relation));
  const lower = () => model.setFilter({ minScore: Math.floor(best.score * 100) / 100 });
  if (!best) return h("p.rv-empty", {}, "No relations were found.");
  return h("p.rv-empty", {}, "No relation reaches the threshold. ", h("button.rv-link", { onclick: lower }, `Lower it to ${percent(best.score)}`));
}

function triplets(model, player, host) {
  const element = h("div");
  let rows = [];
  function row(relation) {
    const choose = () => {
      model.selectRelation(relation);
      player.goToPeak(relation);
    };
    const [subject, , predicate, , object] = model.sentence(relation).childNodes;
    const cells = [subject, predicate, object, [meter(relation.score), h("span.rv-figure", {}, percent(relation.score))]];
    if (model.isVideo) cells.push(h("span.rv-figure", {}, `${clock(relation.start)} – ${clock(relation.end)}`));
    if (host.mark) cells.push(relationButtons(model, host, relation));
    const line = h("tr", { tabindex: 0, onclick: choose, onkeydown: ({ key }) => key === "Enter" && choose() }, cells.map((cell) => h("td", {}, cell)));
    rows.push([line, relation]);
    return line;
  }
  const mark = () => rows.forEach(([line, relation]) => line.classList.toggle("rv-selected", model.isSelected(relation)));
  function draw() {
    rows = [];
    const titles = ["Subject", "Predicate", "Object", "Score", ...(model.isVideo ? ["When"] : []), ...(host.mark ? ["Right?"] : [])];
    const body = h("tbody");
    const table = h("table.rv-table", {}, h("thead", {}, h("tr", {}, titles.map((title) => h("th", {}, title)))), body);
    fill(element, model.shown.length ? [table, paged(body, model.shown, row)] : nothingShown(model));
    mark();
  }
  model.on("select", mark);
  return { element, draw };
}

/** A field that calls `rename` when Enter is pressed or it is left. That returns false to refuse the name. */
function nameField(track, rename, signal) {
  let sent = track.label;
  function commit() {
    const label = input.value.trim().replace(/\s+/g, " ");
    if (label && label !== sent && rename(label)) sent = label;
    input.value = sent;
  }
  // A field also loses the focus when a new result replaces it, or its window is left. Then the name is not finished.
  const onblur = () => signal.aborted || document.activeElement === input || commit();
  const onkeydown = ({ key, isComposing }) => key === "Enter" && !isComposing && commit();
  const input = h("input", { type: "text", value: sent, "aria-label": `Rename ${track.name}`, "data-field": track.id, onblur, onkeydown });
  return input;
}

/** `host.rename(track, label)` renames an object, or drops it for null. `host.restore()` undoes all of that. */
function objects(model, player, host, settings, signal) {
  const element = h("div");
  function card(track) {
    const show = () => (model.select({ track: track.id }), player.reveal(track));
    const label = host.rename && nameField(track, (name) => host.rename(track, name), signal);
    const seen = model.isVideo ? ` · ${clock(track.times[0])} – ${clock(track.times.at(-1))}` : "";
    return h("div.rv-object", {},
      h("button.rv-plain", { "aria-label": `Show ${track.name}`, onclick: show }, portrait(track)),
      h("div", {}, label || track.tag(), h("p.rv-hint", {}, `${label && track.name !== track.label ? `${track.name} · ` : ""}${percent(track.score)}${seen}`)),
      host.rename && iconButton("close", `Drop ${track.name}`, () => host.rename(track, null)),
    );
  }
  function draw() {
    const grid = h("div.rv-objects");
    const undo = host.restore && h("button.rv-link", { onclick: host.restore }, "Undo my changes");
    const hint = host.rename && h("p.rv-hint", {}, "Correct a name or drop a wrong object, and the relations are scored again. ", undo);
    const more = paged(grid, [...model.tracks.values()], card);
    while (!more.hidden && grid.childElementCount < settings.objectsListed) more.click();
    more.addEventListener("click", () => (settings.objectsListed = grid.childElementCount));
    fill(element, hint, grid, more);
  }
  return { element, draw };
}

function json(model) {
  const element = h("pre.rv-json", { tabindex: 0 });
  function draw() {
    const scene = { ...model.scene, relations: model.shown.map(({ index, isAction, ...relation }) => relation) };
    const { objects, ...rest } = scene; // The boxes are long, so they go last.
    const field = ([name, value]) => {
      const records = Array.isArray(value) && value.length && typeof value[0] === "object";
      return `  "${name}": ${records ? `[\n${value.map((record) => `    ${JSON.stringify(record)}`).join(",\n")}\n  ]` : JSON.stringify(value)}`;
    };
    const text = `{\n${Object.entries({ ...rest, objects }).map(field).join(",\n")}\n}`;
    element.textContent = text.length > 5e5 ? `${text.slice(0, 5e5)}\n… The download has the rest.` : text;
  }
  return { element, draw };
}

function notes(model) {
  const element = h("ul.rv-notes");
  const miss = (nearest) =>
    h("li", {}, `“${nearest.predicate}” was not found; the nearest miss is `, model.sentence(nearest), ` (${percent(nearest.score)}).`);
  model.on("filter", () => {
    const { misses, view, filter, relations } = model;
    const cut = view.omitted && model.shown.length === relations.length && filter.minScore <= relations.at(-1).score;
    const told = [...model.scene.notes, ...(view.notes ?? []), cut && `${plural(view.omitted, "weaker relation")} are left out here, and are in the downloads.`];
    const open = element.querySelector("details")?.open;
    const names = misses.slice(0, 6).map(({ predicate }) => `“${predicate}”`).join(", ") + (misses.length > 6 ? ` and ${misses.length - 6} more` : "");
    const folded = h("li", {}, h("details", { open }, h("summary", {}, `Not found: ${names}`), h("ul", {}, misses.map(miss))));
    fill(element, told.filter(Boolean).map((note) => h("li", {}, note)), misses.length > 1 ? folded : misses.map(miss));
  });
  return element;
}

const PARTS = {
  score: "The probability that this triplet holds",
  proposal: "That the two objects interact, or for a spatial relation that they are related at all",
  boxes: "What the photo model makes of the boxes and labels alone",
  fusion: "What the photo model makes of the pair",
  knowledge: "What the photo model makes of the pair with the knowledge graph",
  video: "What the video model makes of the pair's second",
  crop: "What plain CLIP sees in the pair's crop: 50% is neutral",
};

/** `host.setKnowledge(on)` scores again with or without the knowledge graph. */
function why(model, player, host) {
  const element = h("aside.rv-card.rv-why");
  const line = (name, value) => h("div.rv-part", { title: PARTS[name] }, h("span", {}, name), meter(value), h("span.rv-figure", {}, percent(value)));
  const fact = ({ subject, predicate, object, instances, source }) =>
    h("li", {}, h("span", {}, `${subject} `, h("b", {}, predicate), ` ${object}`), h("span.rv-hint", {}, `${Math.round(instances).toLocaleString("en")}× in ${source.replaceAll("_", " ")}`));
  const onchange = ({ target }) => host.setKnowledge(target.checked);
  const toggle = host.setKnowledge && h("label.rv-check", {}, h("input", { type: "checkbox", checked: model.view.knowledge, onchange }), "Use knowledge");

  model.on("filter select", () => {
    const relation = model.focus;
    const clear = model.selection && iconButton("close", "Clear the selection", () => model.select(null));
    const head = h("header", {}, h("h2", {}, model.selection ? "Selected" : relation?.isAction ? "Best action" : "Best triplet"), toggle, clear);
    if (!relation) {
      const lost = model.selection?.predicate && [model.sentence(model.selection), " is not in this result."];
      return fill(element, head, h("p.rv-empty", {}, lost || "No relation to explain."));
    }
    function isolate() {
      model.selectRelation(relation);
      model.setFilter({ alone: true });
      if (!holds(relation, player.time)) player.goToPeak(relation);
      player.element.scrollIntoView({ block: "nearest" });
    }
    const [subject, object] = [relation.subject, relation.object].map((id) => portrait(model.tracks.get(id)));
    const when = model.isVideo && `From ${clock(relation.start)} to ${clock(relation.end)}. `;
    fill(element, head, h("div.rv-body", {},
      h("div.rv-headline", {}, subject, model.sentence(relation), object),
      !model.filter.alone && h("button.rv-link", { onclick: isolate }, host.download ? "View or export it alone" : "View it alone"),
      host.mark && h("p.rv-judge", {}, "Is it right?", relationButtons(model, host, relation)),
      line("score", relation.score),
      Object.entries(relation.parts ?? {}).map(([name, value]) => line(name, value)),
      h("p.rv-hint", {}, when, !model.shown.includes(relation) && "It does not pass the filter. ", relation.novel && `${model.style.novel} The model was not trained on this predicate.`),
      relation.facts && [h("h3", {}, "Facts behind it"), h("ul.rv-facts", {}, relation.facts.map(fact))],
    ));
  });
  return element;
}
