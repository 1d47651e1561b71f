// Marking a triplet right or wrong.

/** Two buttons that show `verdict()`. `onmark` gets true or false, or null when the pressed one is pressed again. */
function verdictButtons(verdict, onmark) {
  const button = (value, label, picture) => {
    const element = iconButton(picture, label, (event) => (event.stopPropagation(), onmark(verdict() === value ? null : value)));
    element.classList.add(`rv-${label.toLowerCase()}`);
    return element;
  };
  const [right, wrong] = [button(true, "Right", "check"), button(false, "Wrong", "close")];
  function draw() {
    right.setAttribute("aria-pressed", verdict() === true);
    wrong.setAttribute("aria-pressed", verdict() === false);
  }
  draw();
  return { element: h("span.rv-verdict", { onkeydown: (event) => event.key === "Enter" && event.stopPropagation() }, right, wrong), draw };
}

/** `host.mark(relation, verdict)` takes a mark. All of a model's buttons show it at once. */
function relationButtons(model, host, relation) {
  if (!host.mark) return null;
  const { element, draw } = verdictButtons(() => relation.verdict, (verdict) => {
    relation.verdict = model.scene.relations[relation.index].verdict = verdict ?? undefined;
    element.closest(".rv-explorer").querySelectorAll(".rv-verdict").forEach((buttons) => buttons.dispatchEvent(new Event("mark")));
    host.mark(relation, verdict);
  });
  element.addEventListener("mark", draw);
  return element;
}
