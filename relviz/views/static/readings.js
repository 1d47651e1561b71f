// How each typed entry was read.

const UNFOLDED_READINGS = 6;

/** `list` holds {entry, subject, predicate, object}, where an empty noun allows any object. */
function readings(list = []) {
  const noun = (role, text) => h(text ? "span.rv-noun" : "span.rv-hint", { title: role }, text || "anything");
  const items = h("ul", {}, list.map(({ entry, subject, predicate, object }) =>
    h("li", { title: `You typed “${entry}”` }, noun("Subject", subject), " ", h("b", { title: "Predicate" }, predicate), " ", noun("Object", object)),
  ));
  if (list.length > UNFOLDED_READINGS) return h("details.rv-readings", {}, h("summary", {}, `Read as ${plural(list.length, "relation")}`), items);
  return list.length > 0 && h("div.rv-readings", {}, "Read as", items);
}
