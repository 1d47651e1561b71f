// The linked views of one scene graph.

class Explorer {
  /** `memory` is that of an earlier explorer, or just {filter: {minScore}}. */
  constructor(element, memory = {}) {
    const filter = { minScore: 0, top: null, objects: [], alone: false, ...memory.filter };
    Object.assign(this, { element, filter, settings: { ...memory.settings }, selection: memory.selection, moment: memory.moment });
    element.classList.add("rv", "rv-explorer");
    new MutationObserver(() => this.model?.dispatchEvent(new Event("theme"))).observe(document.body, { attributeFilter: ["class"] });
  }

  /** Show a report, which holds its own figures and follows the system's theme. */
  static report(element, view) {
    const dark = matchMedia("(prefers-color-scheme: dark)");
    (dark.onchange = () => document.body.classList.toggle("dark", dark.matches))();
    new Explorer(element).show(view, { figures: view.figures && (async (pair) => view.figures[pair ?? "overview"] ?? []) });
  }

  /** What is kept from one `show` to the next, as plain data: the filter, the open tab, the selection and the time. */
  get memory() {
    const { filter, settings, model, player } = this;
    const moment = player ? { time: player.position, playing: player.playing } : this.moment;
    return { filter, settings, selection: model ? model.remembered : this.selection, moment };
  }

  /** The objects that are selected or filtered by, which a new analysis must find again. */
  get followed() {
    const { model } = this;
    return model ? [...new Set([...model.selectedIds, ...this.filter.objects])].map((id) => model.tracks.get(id)) : [];
  }

  /** Forget all that belongs to one photo or video. */
  clear() {
    this.listening?.abort();
    this.player?.play(false);
    this.player = this.model = this.selection = this.moment = null;
    Object.assign(this.filter, { objects: [], alone: false });
    fill(this.element);
  }

  /** `host` holds what needs a server. Each of its functions is optional, and is described where it is used.
   *  Its `banner` is an element to go below the views.
   *  After a new analysis, `newIds` maps the ids of the `followed` objects to those that they have now. */
  show(view, host, newIds) {
    const { selection, moment } = this.memory;
    const restoreTyping = this.typing(!newIds);
    this.listening?.abort();
    const { signal } = (this.listening = new AbortController());
    const renumbered = (id) => (newIds ? (newIds.get(id) ?? -1) : id);
    const ids = ["track", "subject", "object"].filter((key) => selection && key in selection).map((key) => [key, renumbered(selection[key])]);
    this.filter.objects = this.filter.objects.map(renumbered);
    const model = (this.model = new Model(view, this.filter, selection && { ...selection, ...Object.fromEntries(ids) }));
    const fresh = !this.player || this.player.clip?.url !== view.clip?.url;
    if (fresh) {
      this.player?.play(false);
      this.player = new Player(model.media, view.clip);
    }
    const { player } = this;

    const overlay = (this.overlay = new Overlay(model, player, signal));
    player.frame.append(overlay.element);
    signal.addEventListener("abort", () => overlay.element.remove());
    if (host.edit) new EditTools(model, player, host, this.settings, signal);
    const graph = new Graph(model, player, this.settings, signal);
    const tabs = this.tabs({
      Timeline: model.isVideo && timeline(model, player, signal),
      Triplets: triplets(model, player, host),
      Heatmaps: host.figures && heatmaps(model, player, host, this.settings, signal),
      Objects: objects(model, player, host, this.settings, signal),
      JSON: json(model),
    });
    const views = h("div.rv-views", {}, player.element, graph.element, tabs, why(model, player, host));
    fill(this.element, toolbar(model, host, signal), readings(view.scene.readings), notes(model), views, host.banner);
    model.dispatchEvent(new Event("filter"));
    restoreTyping();

    if (!fresh || !model.isVideo) return;
    if (moment && player.start <= moment.time && moment.time <= player.end) {
      player.seek(moment.time);
      player.play(moment.playing);
    } else if (model.salient.length && matchMedia("(prefers-reduced-motion)").matches) player.goToPeak(model.salient[0]);
    else player.play(true);
  }

  /** A function that puts back the panel's scroll and, if the objects keep their ids, what is being typed. */
  typing(sameIds) {
    const panel = () => this.element.querySelector("[role=tabpanel]");
    const { value, selectionStart, selectionEnd, dataset } = document.activeElement ?? {};
    const scrolled = panel()?.scrollTop ?? 0;
    return () => {
      panel().scrollTop = scrolled;
      const field = sameIds && dataset?.field && this.element.querySelector(`[data-field="${dataset.field}"]`);
      if (!field) return;
      field.value = value;
      field.focus({ preventScroll: true });
      if (selectionStart !== null) field.setSelectionRange(selectionStart, selectionEnd);
    };
  }

  /** Only the open panel is drawn. */
  tabs(panels) {
    const names = Object.keys(panels).filter((name) => panels[name]);
    const body = h("div.rv-body", { role: "tabpanel" });
    const buttons = names.map((name) => h("button", { role: "tab", onclick: () => open((this.settings.tab = name)) }, name));
    const element = h("section.rv-card.rv-tabs", {}, h("header", { role: "tablist" }, buttons), body);
    const current = () => (names.includes(this.settings.tab) ? this.settings.tab : names[0]);
    function open(name) {
      buttons.forEach((button, index) => button.setAttribute("aria-selected", names[index] === name));
      element.dataset.tab = name;
      if (body.firstChild !== panels[name].element) fill(body, panels[name].element);
      panels[name].draw();
    }
    this.model.on("filter", () => open(current()));
    return element;
  }
}
