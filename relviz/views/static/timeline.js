// A bar for each relation, with its score over time. The spans of one triplet share a row.

function ruler(start, end) {
  const step = [0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800].find((size) => (end - start) / size <= 7) ?? 3600;
  const first = Math.ceil(start / step);
  return Array.from({ length: Math.ceil(end / step - 0.3) - first }, (_, index) => (first + index) * step);
}

/** The area under a relation's score, on a square of side 1. */
function scoreArea({ start, end, score, curve = [[start, score]] }) {
  const points = curve.map(([time, value]) => [clamp((time - start) / (end - start || 1), 0, 1), 1 - value]);
  const d = `M0,1L0,${points[0][1]}L${points.join("L")}L1,${points.at(-1)[1]}L1,1Z`;
  return h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" }, h("path", { d }));
}

function timeline(model, player, signal) {
  const element = h("div.rv-timeline");
  const share = (time) => clamp((time - player.start) / (player.end - player.start || 1), 0, 1);
  const timeAt = (event, lane) => {
    const { left, width } = lane.getBoundingClientRect();
    return player.start + ((event.clientX - left) / width) * (player.end - player.start);
  };
  let rows = [];

  function row(relations) {
    const [best] = relations;
    const choose = (relation, time) => {
      model.selectRelation(relation);
      if (time === undefined) player.goToPeak(relation);
      else player.stopAt(time);
    };
    const bars = relations.map((relation) =>
      h("button.rv-bar", {
        style: `left: ${share(relation.start) * 100}%; width: ${(share(relation.end) - share(relation.start)) * 100}%`,
        title: `${percent(relation.score)}, from ${clock(relation.start)} to ${clock(relation.end)}`,
        // A key press has no position.
        onclick: (event) => choose(relation, event.detail ? clamp(timeAt(event, lane), relation.start, relation.end) : undefined),
      }, scoreArea(relation)),
    );
    const lane = h("div.rv-lane", { onclick: (event) => event.target === lane && player.seek(timeAt(event, lane)) }, bars);
    const name = h("button.rv-name", { onclick: () => choose(best) }, model.sentence(best), h("span.rv-figure", {}, percent(best.score)));
    const line = h("div.rv-row", { style: `--tint: ${model.tracks.get(best.subject).colour}` }, name, lane);
    rows.push([line, best]);
    return line;
  }

  const mark = () => rows.forEach(([line, best]) => line.classList.toggle("rv-selected", model.isSelected(best)));
  const showTime = () => element.style.setProperty("--now", share(player.position));
  function draw() {
    rows = [];
    const ticks = ruler(player.start, player.end).map((time) => h("span", { style: `left: ${share(time) * 100}%` }, clock(time).replace(/\.0$/, "")));
    const scale = h("div.rv-lane.rv-ruler", { onclick: (event) => player.seek(timeAt(event, scale)) }, ticks);
    const list = h("div");
    const more = paged(list, [...Map.groupBy(model.salient, (one) => `${pairOf(one)},${one.predicate}`).values()], row);
    fill(element, model.shown.length ? [h("div.rv-row", {}, h("span"), scale), list, more] : nothingShown(model));
    mark();
    showTime();
  }
  model.on("select", mark);
  player.addEventListener("time", showTime, { signal });
  return { element, draw };
}
