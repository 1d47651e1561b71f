// The tools under the picture: add an object, move or resize a box, and merge two objects. Boxes are in the media's pixels.

const GRIP = 9; // Pixels of the screen within which an edge is taken hold of.
const LEAST_DRAG = 5; // A shorter one is a click.
const TOOLS = { add: "Add object", move: "Move box", merge: "Merge" };

const ordered = ([x1, y1, x2, y2]) => [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];

class EditTools {
  /** `host.edit(edit)` makes one of the edits of relviz.ui.edits. A tool is put down after each. */
  constructor(model, player, host, settings, signal) {
    Object.assign(this, { model, player, host, settings, tool: null, drag: null });
    this.buttons = Object.entries(TOOLS).map(([tool, label]) => h("button", { value: tool, onclick: () => this.take(tool === this.tool ? null : tool) }, label));
    this.hint = h("p.rv-hint", { "aria-live": "polite" });
    this.draft = h("div.rv-draft");
    this.sheet = h("div.rv-sheet", {
      onpointerdown: (event) => this.press(event),
      onpointermove: (event) => this.pull(event),
      onpointerup: (event) => this.release(event),
      onpointercancel: () => this.take(this.tool),
    }, this.draft);
    const bar = h("div.rv-tools", {}, h("div.rv-segments", { role: "group", "aria-label": "Change the objects" }, this.buttons), this.hint);
    player.frame.append(this.sheet);
    if (model.isVideo) player.element.append(bar);
    else player.transport.prepend(bar); // A photo has no controls to fill that row.
    signal.addEventListener("abort", () => (this.sheet.remove(), bar.remove()));
    document.addEventListener("keydown", ({ key }) => key === "Escape" && this.tool && this.take(null), { signal });
    model.on("select", () => this.tool === "merge" && this.choose(model.tracks.get(model.selection?.track)));
    this.take(null);

    // The result that brings an added object selects it.
    const { url, ids } = settings.beforeAdding ?? {};
    const added = url === player.clip.url ? [...model.tracks.keys()].filter((id) => !ids.includes(id)) : [];
    if (added.length === 1) model.select({ track: added[0] });
    delete settings.beforeAdding;
  }

  take(tool) {
    Object.assign(this, { tool, drag: null, first: null });
    for (const button of this.buttons) button.setAttribute("aria-pressed", button.value === tool);
    if (tool && this.player.playing) this.player.stopAt(this.player.time);
    if (tool === "merge") this.model.select(null);
    this.sheet.hidden = tool !== "add" && tool !== "move";
    this.sheet.style.cssText = "";
    this.draft.hidden = true;
    this.hint.textContent = {
      add: "Click a thing, or drag a box around it.",
      move: "Drag a box, or one of its edges or corners.",
      merge: "Click the object to keep.",
    }[tool] ?? "";
  }

  /** Send an edit. Its draft stays on the picture until the result replaces it. */
  finish(edit) {
    const drafted = Boolean(this.drag);
    this.take(null);
    this.sheet.hidden = this.draft.hidden = !drafted;
    this.sheet.style.pointerEvents = "none";
    this.host.edit(edit);
  }

  /** An object was selected, in any view. The second is merged into the first. */
  choose(track) {
    if (!track || track === this.first) return;
    if (this.first) return this.finish({ ...this.first.reference(), other: track.reference() });
    this.first = track;
    fill(this.hint, "Now click the object that is also ", track.tag(), this.model.isVideo && ", at any time", ".");
  }

  /** The pointer's place, and the size of a screen pixel there. */
  locate(event) {
    const { zoom, frame } = this.player;
    const sides = [this.model.media.width, this.model.media.height];
    const point = zoom.pointOf(event).map((share, axis) => clamp((share - zoom.offset[axis]) / zoom.scale, 0, 1) * sides[axis]);
    return { point, pixel: sides[0] / zoom.scale / frame.clientWidth };
  }

  /** The box under the pointer, and which of its four sides would move. The `preferred` id comes first, then the smallest. */
  grip({ point, pixel }, preferred = this.model.selection?.track) {
    const { model, player } = this;
    const reach = GRIP * pixel;
    const shown = [...model.tracks.values()].filter(({ id }) => !model.filter.alone || model.selectedIds.includes(id));
    const selected = ({ track }) => track.id === preferred;
    const [held] = shown
      .map((track) => ({ track, box: track.boxAt(player.time) }))
      .filter(({ box }) => box && within(box.map((side, index) => side + (index < 2 ? -reach : reach)), ...point))
      .sort((one, other) => selected(other) - selected(one) || area(one.box) - area(other.box));
    if (!held) return null;
    const inward = (index) => Math.min(reach, (held.box[(index % 2) + 2] - held.box[index % 2]) / 4); // A small box keeps a middle.
    const edges = held.box.map((side, index) => (point[index % 2] - side) * (index < 2 ? 1 : -1) <= inward(index));
    const compass = (edges[1] ? "n" : edges[3] ? "s" : "") + (edges[0] ? "w" : edges[2] ? "e" : "");
    return { ...held, sides: edges.map((edge) => edge || !compass), cursor: compass ? `${compass}-resize` : "move" };
  }

  press(event) {
    event.stopPropagation(); // Or the zoom would move the picture.
    if (event.button || !event.isPrimary) return;
    if (this.player.playing) this.player.stopAt(this.player.time);
    const at = this.locate(event);
    const held = this.tool === "add" ? { box: [...at.point, ...at.point], sides: [false, false, true, true] } : this.grip(at);
    this.drag = held && { ...held, from: at.point };
    this.sheet.setPointerCapture(event.pointerId);
    this.pull(event);
  }

  /** Draw the box that is being dragged, or else the one that a press would take. */
  pull(event) {
    if (!event.isPrimary) return;
    const at = this.locate(event);
    const held = this.drag ?? (this.tool === "move" ? this.grip(at) : null);
    this.sheet.style.cursor = this.tool === "add" ? "crosshair" : (held?.cursor ?? "default");
    this.draft.hidden = !held;
    if (!held) return;
    const { zoom } = this.player;
    const sides = [this.model.media.width, this.model.media.height];
    const [x1, y1, x2, y2] = (this.drag ? this.dragged(at) : held.box).map((side, index) => 100 * ((side / sides[index % 2]) * zoom.scale + zoom.offset[index % 2]));
    this.draft.style.inset = `${y1}% ${100 - x2}% ${100 - y2}% ${x1}%`;
  }

  dragged({ point }) {
    const { box, sides, from } = this.drag;
    return ordered(box.map((side, index) => side + sides[index] * (point[index % 2] - from[index % 2])));
  }

  release(event) {
    if (!this.drag || !event.isPrimary) return;
    const [at, { track, from }, { time }] = [this.locate(event), this.drag, this.player];
    const clicked = Math.hypot(at.point[0] - from[0], at.point[1] - from[1]) < LEAST_DRAG * at.pixel;
    if (!track) {
      this.settings.beforeAdding = { url: this.player.clip.url, ids: [...this.model.tracks.keys()] };
      return this.finish({ prompt: clicked ? from : this.dragged(at), time });
    }
    // A click reaches a box that lies inside the selected one.
    this.model.select({ track: ((clicked && this.grip(at, null)?.track) || track).id });
    if (clicked) this.drag = null;
    else this.finish({ ...track.reference(), new_box: this.dragged(at), time });
  }
}
