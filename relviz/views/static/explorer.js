// The linked views of one scene graph.

class Explorer {
  /** The filter and the open tab are kept from one `show` to the next. */
  constructor(element, minScore = 0) {
    Object.assign(this, { element, filter: { minScore, top: null, objects: [] }, settings: { follow: false } });
    element.classList.add("rv", "rv-explorer");
    new MutationObserver(() => this.model?.dispatchEvent(new Event("theme"))).observe(document.body, { attributeFilter: ["class"] });
  }

  /** Show a report, which holds its own figures and follows the system's theme. */
  static report(element, view) {
    const dark = matchMedia("(prefers-color-scheme: dark)");
    (dark.onchange = () => document.body.classList.toggle("dark", dark.matches))();
    new Explorer(element).show(view, { figures: view.figures && (async (pair) => view.figures[pair ?? "overview"] ?? []) });
  }

  clear() {
    this.listening?.abort();
    this.player?.play(false);
    this.player = this.model = null;
    this.filter.objects = [];
    fill(this.element);
  }

  /** `host` holds what needs a server. Each of its functions is optional, and is described where it is used. */
  show(view, host) {
    this.listening?.abort();
    const { signal } = (this.listening = new AbortController());
    const before = this.model?.selection;
    const model = (this.model = new Model(view, this.filter));
    const fresh = !this.player || this.player.clip?.url !== view.clip?.url;
    if (fresh) this.player = new Player(model.media, view.clip);
    const { player } = this;

    const overlay = new Overlay(model, player, signal);
    player.frame.append(overlay.element);
    signal.addEventListener("abort", () => overlay.element.remove());
    const graph = new Graph(model, player, this.settings, signal);
    const tabs = this.tabs({
      Timeline: model.isVideo && timeline(model, player, signal),
      Triplets: triplets(model, player),
      Heatmaps: host.figures && heatmaps(model, player, host, this.settings, signal),
      Objects: objects(model, player, host),
      JSON: json(model),
    });
    const views = h("div.rv-views", {}, player.element, graph.element, tabs, why(model, host));
    fill(this.element, toolbar(model, host, signal), notes(model), views);
    model.setFilter({});

    const kept = !fresh && before && model.shown.find((one) => pairOf(one) === pairOf(before));
    if (kept) model.selectRelation(kept);
    if (fresh && model.isVideo) {
      if (model.shown.length && matchMedia("(prefers-reduced-motion)").matches) player.visit(model.shown[0]);
      else player.play(true);
    }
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
