// The words and options of a question. Its values are the fields of that name in questions.Question.

const LABELS = {
  predicates: "Relations to look for",
  objects: "Your own object names",
  more_objects: "Find more objects",
  start: "Start",
  end: "End",
  checkpoint: "Checkpoint",
};

class Form {
  constructor(onsubmit) {
    const onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      onsubmit();
    };
    const line = (placeholder) => h("input", { type: "text", placeholder, autocomplete: "off", onkeydown });
    const list = (placeholder, rows) => h("textarea", { placeholder, rows, enterkeyhint: "go", onkeydown });
    this.fields = {
      predicates: list("person holding cup, riding, next to", 2),
      objects: list("kettle, mug", 1),
      more_objects: h("input", { type: "checkbox", onchange: onsubmit }),
      start: line("0:00"),
      end: line("the end"),
      checkpoint: h("select", { onchange: onsubmit }),
    };
    const labelled = (name, hint) => {
      this.fields[name].id = `rv-${name}`;
      return h("div.rv-field", {}, h("label", { for: `rv-${name}` }, LABELS[name]), hint && h("p.rv-hint", {}, hint), this.fields[name]);
    };
    const more = h("label.rv-check", { title: "Also look for some 80 everyday things. This takes longer." }, this.fields.more_objects, LABELS.more_objects);
    this.trim = h("div.rv-trim", {}, labelled("start"), labelled("end"));
    this.checkpoint = labelled("checkpoint");
    this.summary = h("span.rv-hint");
    this.options = h("details.rv-card.rv-options", {},
      h("summary", {}, "More options", this.summary),
      h("div", {}, labelled("objects", "Things to find, or better names for those found."), more, this.trim, this.checkpoint),
    );
    this.element = h("div.rv-form", { oninput: () => this.changed() },
      h("div.rv-card", {}, labelled("predicates", "In your own words, with commas between. Leave it empty for the usual ones.")),
      h("button.rv-find", { onclick: onsubmit }, "Find relations"),
      this.options,
    );
  }

  get values() {
    return Object.fromEntries(Object.entries(this.fields).map(([name, field]) => [name, field.type === "checkbox" ? field.checked : field.value]));
  }

  /** Change some `values`, and offer just the options that do something for media of `kind`, if that is known. */
  set(values, kind) {
    const { checkpoint, more_objects: more, ...texts } = { ...this.values, ...values, ...(kind === "image" && { start: "", end: "" }) };
    for (const [name, text] of Object.entries(texts)) this.fields[name].value = text;
    this.fields.more_objects.checked = more;
    const offered = [...new Set(kind ? settings.checkpoints[kind] : Object.values(settings.checkpoints).flat())];
    fill(this.fields.checkpoint, offered.map((name) => h("option", { selected: name === checkpoint }, name)));
    this.trim.hidden = kind === "image";
    this.checkpoint.hidden = offered.length < 2;
    this.changed();
  }

  /** The options in use are named while they are folded away. */
  changed() {
    const { objects, more_objects: more, start, end, checkpoint } = this.values;
    const trim = (start.trim() || end.trim()) && `${start.trim() || "0:00"} to ${end.trim() || "the end"}`;
    this.summary.textContent = [trim, objects.trim(), more && "more objects", this.fields.checkpoint.selectedIndex > 0 && checkpoint].filter(Boolean).join(" · ");
    for (const field of Object.values(this.fields)) field.removeAttribute("aria-invalid");
  }

  /** Unfold and mark the field that the server refused, and return its label. */
  blame(name) {
    const names = name === "trim" ? ["start", "end"] : [name];
    for (const one of names) this.fields[one].setAttribute("aria-invalid", "true");
    this.options.open ||= this.options.contains(this.fields[names[0]]);
    this.fields[names[0]].scrollIntoView({ block: "center" });
    return names.map((one) => LABELS[one]).join(" and ");
  }
}
