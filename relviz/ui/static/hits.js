// A search's hits as pictures. A hit is a library.HitRecord, with its file's `name` and its two `labels`.

const { clock, paged, percent, plural, readings, verdictButtons } = relviz;

const recordOf = ({ file, names, subject, predicate, object, score, start, end, time }) => ({ file, names, subject, predicate, object, score, start, end, time });

/** The rule of marks.is_same, within one analysis. */
function sameHit(one, other) {
  const key = ({ file, names, subject, predicate, object }) => JSON.stringify([file, names, subject, predicate, object]);
  const shared = Math.min(one.end, other.end) - Math.max(one.start, other.start);
  return 2 * shared >= Math.min(one.end - one.start, other.end - other.start) && key(one) === key(other);
}

function pictureAddress(hit) {
  const fields = Object.entries(recordOf(hit)).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  return `relviz/library/picture?${new URLSearchParams(fields)}`;
}

function hitCard(hit, onopen, buttons) {
  const [subject, object] = hit.labels;
  const picture = h("img", { loading: "lazy", src: pictureAddress(hit), alt: "", onerror: () => picture.replaceWith("No picture") });
  const when = hit.end > 0 && `${clock(hit.start)} – ${clock(hit.end)}`;
  const label = `Open ${subject} ${hit.predicate} ${object} in ${hit.name}${when ? `, ${when}` : ""}`;
  return h("li.rv-card.rv-hit", {},
    h("button.rv-picture", { "aria-label": label, onclick: onopen }, picture, when && h("span.rv-figure", {}, when)),
    h("div.rv-caption", {},
      h("p.rv-sentence", {}, `${subject} `, h("b", {}, hit.predicate), ` ${object} `, h("span.rv-figure", {}, percent(hit.score))),
      h("p.rv-hint", { title: hit.name }, hit.name),
    ),
    buttons,
  );
}

function total({ hits, count, files, searched, seconds }) {
  const lasting = seconds > 0 && `, lasting ${clock(seconds)} in all`;
  const cut = count > hits.length && ` The best ${hits.length} are listed.`;
  return h("p.rv-total", {}, h("b", {}, plural(count, "hit")), ` in ${files.toLocaleString("en")} of ${plural(searched, "file")}`, lasting, ".", cut);
}
