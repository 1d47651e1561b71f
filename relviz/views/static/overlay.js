// The live overlay: a canvas over the player. It has the look of the burnt-in one (overlay.py), and can be clicked.

const within = ([x1, y1, x2, y2], x, y) => x1 <= x && x <= x2 && y1 <= y && y <= y2;
const DIMMED = 0.3;

/** Where an arrow meets `box`: its centre, or beside a smaller `other` that covers that, as a cup does a table's. */
function anchor(box, other, size) {
  const [own, theirs] = [centre(box), centre(other)];
  if (area(box) <= area(other)) return own;
  const away = own.map((side, axis) => side - theirs[axis] + 1e-3);
  const clear = Math.min(...away.map((side, axis) => (other[axis + 2] - other[axis]) / 2 / Math.abs(side))) + (3 * size) / Math.hypot(...away);
  return theirs.map((side, axis) => {
    const margin = 0.08 * (box[axis + 2] - box[axis]);
    return clamp(side + away[axis] * Math.max(1, clear), box[axis] + margin, box[axis + 2] - margin);
  });
}

/** Three control points of a bow between two boxes. A short one bows further, which keeps it from shrinking to its tip. */
function bow(subject, object, size) {
  const [from, to] = [anchor(subject, object, size), anchor(object, subject, size)];
  const whole = Math.hypot(to[0] - from[0], to[1] - from[1]);
  const [x, y] = whole ? [(to[0] - from[0]) / whole, (to[1] - from[1]) / whole] : [1, 0];
  const [first, last] = [subject, object].map(([x1, y1, x2, y2]) => Math.min(0.4 * Math.min(x2 - x1, y2 - y1), 0.2 * whole));
  const [tail, head] = [[from[0] + x * first, from[1] + y * first], [to[0] - x * last, to[1] - y * last]];
  const length = whole - first - last;
  const depth = Math.max(0.2 * length, Math.min(2 * size, 5 * size - length));
  const points = [tail, [(tail[0] + head[0]) / 2 + y * depth, (tail[1] + head[1]) / 2 - x * depth], head];
  return points.map((point) => [point[0] + (y * size) / 2, point[1] - (x * size) / 2]); // Parts opposite arrows.
}

const along = ([a, b, c], t) => [0, 1].map((axis) => (1 - t) ** 2 * a[axis] + 2 * t * (1 - t) * b[axis] + t ** 2 * c[axis]);

class Overlay {
  constructor(model, player, signal) {
    Object.assign(this, { model, player, places: new Map(), labels: [], boxes: new Map() });
    const onpointermove = (event) => (this.element.style.cursor = this.hit(event) ? "pointer" : "");
    this.element = h("canvas.rv-overlay", { role: "img", onclick: (event) => model.select(this.hit(event)), onpointermove });
    this.pen = this.element.getContext("2d");
    // Labels hold still while the video plays. After any other change they look for the best places again.
    const redraw = () => (this.places.clear(), this.draw());
    model.on("filter select", redraw);
    player.zoom.addEventListener("change", redraw, { signal });
    player.addEventListener("time", () => (player.playing ? this.draw() : redraw()), { signal });
    const resizing = new ResizeObserver(redraw);
    resizing.observe(this.element);
    signal.addEventListener("abort", () => resizing.disconnect());
  }

  /** What is under the pointer: a label, or else the smallest box. */
  hit({ offsetX: x, offsetY: y }) {
    const box = [...this.boxes].filter(([, box]) => within(box, x, y)).sort(([, one], [, other]) => area(one) - area(other))[0];
    return this.labels.find(({ box }) => within(box, x, y))?.selection ?? (box ? { track: box[0] } : null);
  }

  /** The relations that hold now, by pair, as in Painter.arrows. The selection comes first, so it is always among them. */
  arrows() {
    const { model } = this;
    const { arrows: most, arrowsBesideActions, predicatesPerArrow } = model.style;
    const chosen = (relation) => model.isSelected(relation) + (relation === model.selection?.relation);
    const now = model.salient.filter((one) => holds(one, this.player.time) && this.boxes.has(one.subject) && this.boxes.has(one.object));
    const pairs = [...Map.groupBy(now.sort((one, other) => chosen(other) - chosen(one)), pairOf).values()];
    const acting = pairs.some(([first]) => first.isAction);
    return pairs
      .filter(([first], place) => place < (acting && !first.isAction && !chosen(first) ? arrowsBesideActions : most))
      .map((all) => actionsAlone(all).slice(0, predicatesPerArrow));
  }

  draw() {
    const { model, pen, element, player: { zoom } } = this;
    [this.width, this.height] = [element.clientWidth, element.clientHeight];
    [element.width, element.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { lineCap: "round", lineJoin: "round", textAlign: "center", textBaseline: "middle" });
    const size = clamp(Math.max(this.width, this.height) / 54, 11, 20);
    const shift = [zoom.offset[0] * this.width, zoom.offset[1] * this.height];
    const boxAt = (track, time) => track.boxAt(time)?.map((side, index) => (side * this.width * zoom.scale) / model.media.width + shift[index % 2]);
    const drawn = [...model.tracks].filter(([id]) => !model.filter.alone || model.selectedIds.includes(id));
    this.boxes = new Map(drawn.map(([id, track]) => [id, boxAt(track, this.player.time)]).filter(([, box]) => box));

    const arrows = this.arrows().map((all) => ({ all, best: all[0], curve: bow(this.boxes.get(all[0].subject), this.boxes.get(all[0].object), size) }));
    const lit = (relation) => !model.selection || model.isSelected(relation);
    const related = new Set(arrows.filter(({ best }) => lit(best)).flatMap(({ best }) => [best.subject, best.object]));
    for (const id of model.selectedIds) related.add(id);
    const opacity = (id) => (related.has(id) ? 1 : model.selection || model.filter.objects.length ? DIMMED : 0.8);

    for (const [id, [x1, y1, x2, y2]] of this.boxes) {
      const track = model.tracks.get(id);
      Object.assign(pen, { globalAlpha: opacity(id), strokeStyle: track.colour, lineWidth: related.has(id) ? size / 5.5 : 1 });
      pen.beginPath();
      pen.roundRect(x1, y1, x2 - x1, y2 - y1, 4);
      pen.stroke();
      if (track.outline) this.outline(track, [x1, y1, x2, y2], size / 9);
      for (let step = 1, later = centre([x1, y1, x2, y2]); step <= 8; step++) {
        const box = boxAt(track, this.player.time - (step * model.style.trail) / 8);
        if (!box) break;
        Object.assign(pen, { globalAlpha: opacity(id) * (1 - step / 10), lineWidth: size / 7 });
        pen.stroke(new Path2D(`M${later}L${(later = centre(box))}`));
      }
    }
    for (const { best, curve } of arrows.toReversed()) {
      pen.globalAlpha = lit(best) ? 1 : DIMMED;
      this.arrow(curve, model.tracks.get(best.subject).colour, model.tracks.get(best.object).colour, size / 5.5);
    }
    this.write(arrows.filter(({ best }) => lit(best)), related, opacity, size);
    const selected = [...this.boxes].filter(([id]) => model.selectedIds.includes(id)).map(([, box]) => centre(box));
    zoom.centre = [this.width, this.height].map((side, axis) => selected.reduce((sum, point) => sum + point[axis], 0) / selected.length / side || 0.5);
    const told = arrows.flatMap(({ all }) => all).map((one) => model.sentence(one).textContent);
    element.setAttribute("aria-label", told.join(", ") || "No relation holds here");
  }

  /** Tint a track's outline, whose points are in shares of its box. */
  outline({ outline, colour }, [x1, y1, x2, y2], lineWidth) {
    const path = new Path2D(`M${outline.map(([x, y]) => [x1 + x * (x2 - x1), y1 + y * (y2 - y1)]).join("L")}Z`);
    Object.assign(this.pen, { lineWidth, fillStyle: colour }).stroke(path);
    this.pen.globalAlpha *= this.model.style.tint;
    this.pen.fill(path);
  }

  /** The line has the subject's `colour` and the `tip` the object's, which tells what is meant where boxes overlap. */
  arrow([tail, middle, head], colour, tip, stroke) {
    const { pen } = this;
    const angle = Math.atan2(head[1] - middle[1], head[0] - middle[0]);
    const corner = (turn) => [head[0] - 4.5 * stroke * Math.cos(angle + turn), head[1] - 4.5 * stroke * Math.sin(angle + turn)];
    const line = new Path2D(`M${tail}Q${middle} ${head}`);
    line.moveTo(tail[0] + stroke / 2, tail[1]);
    line.arc(...tail, stroke / 2, 0, 2 * Math.PI);
    const point = new Path2D(`M${head}L${corner(0.45)}L${corner(-0.45)}Z`);
    const { ink } = this.model.style;
    for (const [path, strokeStyle, lineWidth] of [[line, ink, stroke + 2], [point, ink, stroke + 2], [line, colour, stroke], [point, tip, stroke]]) {
      Object.assign(pen, { strokeStyle, lineWidth }).stroke(path);
    }
    Object.assign(pen, { fillStyle: tip }).fill(point);
  }

  /** Label the objects and the arrows. A line joins each label to what it names. */
  write(arrows, related, opacity, size) {
    const { model, pen } = this;
    const frame = [0, 0, this.width, this.height];
    const inFrame = (box) => [0, 1].every((axis) => box[axis + 2] >= 0 && box[axis] <= frame[axis + 2]);
    const name = (id) => {
      const { name, colour } = model.tracks.get(id);
      const look = { size: size * 0.88, ink: model.style.ink, plate: colour, alpha: opacity(id) };
      return { key: id, lines: [name], anchor: this.boxes.get(id), selection: { track: id }, ...look };
    };
    const predicates = ({ all, best, curve }) => {
      const [lines, middle] = [all.map((one) => `${one.predicate} ${percent(one.score)}`), along(curve, 0.5)];
      const look = { size, ink: "#fff", plate: model.style.ink, edge: model.tracks.get(best.subject).colour, alpha: 1 };
      return { key: pairOf(best), lines, anchor: [...middle, ...middle], selection: selectionOf(best), ...look };
    };
    const others = arrows.length && this.boxes.size > model.style.crowd ? [] : [...this.boxes.keys()].filter((id) => !related.has(id));
    const wanted = [...[...related].filter((id) => this.boxes.has(id)).map(name), ...arrows.map(predicates), ...others.map(name)];

    const tips = arrows.map(({ curve: [, , [x, y]] }) => [x - size / 2, y - size / 2, x + size / 2, y + size / 2]);
    const layout = new LabelLayout(this.width, this.height, size, [...this.boxes.values(), ...tips], this.places);
    const font = (label) => (pen.font = `600 ${label.size}px ${FONT}`);
    this.labels = wanted.filter(({ anchor }) => inFrame(anchor)).flatMap((label) => {
      font(label);
      const width = Math.min(Math.max(...label.lines.map((line) => pen.measureText(line).width)) + label.size * 0.9, this.width);
      const box = layout.place(label.key, label.anchor, width, label.size * (1.25 * label.lines.length + 0.35));
      return box ? [{ ...label, box }] : [];
    });
    for (const { box, anchor, alpha } of this.labels) {
      for (const [strokeStyle, lineWidth] of [[model.style.ink, 2.5], ["#fff", 1]]) {
        Object.assign(pen, { globalAlpha: alpha, strokeStyle, lineWidth }).stroke(leaderLine(box, anchor, size));
      }
    }
    for (const label of this.labels) {
      const { box: [x1, y1, x2, y2], size, lines, ink, plate, edge, alpha } = label;
      font(label);
      Object.assign(pen, { globalAlpha: alpha, fillStyle: plate, strokeStyle: edge ?? plate, lineWidth: 1.5 });
      pen.beginPath();
      pen.roundRect(x1, y1, x2 - x1, y2 - y1, size / 3);
      pen.fill();
      if (edge) pen.stroke();
      pen.fillStyle = ink;
      lines.forEach((line, row) => pen.fillText(line, (x1 + x2) / 2, y1 + size * (0.85 + 1.25 * row), x2 - x1 - size / 2));
    }
  }
}
