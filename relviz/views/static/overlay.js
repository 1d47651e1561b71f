// The live overlay: a canvas over the player. It has the look of the burnt-in one (overlay.py), and can be clicked.

const centre = ([x1, y1, x2, y2]) => [(x1 + x2) / 2, (y1 + y2) / 2];
const area = ([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1);
const within = ([x1, y1, x2, y2], x, y) => x1 <= x && x <= x2 && y1 <= y && y <= y2;
const DIMMED = 0.3;

/** Where an arrow meets `box`: its centre, or beside a smaller `other` that covers that, as a cup does a table's. */
function anchor(box, other, size) {
  const [own, theirs] = [centre(box), centre(other)];
  if (area(box) <= area(other)) return own;
  const away = own.map((side, axis) => side - theirs[axis] + 1e-3);
  const clear = Math.min(...away.map((side, axis) => (other[axis + 2] - other[axis]) / 2 / Math.abs(side))) + (7 * size) / Math.hypot(...away);
  return theirs.map((side, axis) => {
    const margin = 0.08 * (box[axis + 2] - box[axis]);
    return clamp(side + away[axis] * Math.max(1, clear), box[axis] + margin, box[axis + 2] - margin);
  });
}

/** Three control points of a bow between two boxes. A short one bows further, which keeps its label off its ends. */
function bow(subject, object, size) {
  const [from, to] = [anchor(subject, object, size), anchor(object, subject, size)];
  const whole = Math.hypot(to[0] - from[0], to[1] - from[1]);
  const [x, y] = whole ? [(to[0] - from[0]) / whole, (to[1] - from[1]) / whole] : [1, 0];
  const [first, last] = [subject, object].map(([x1, y1, x2, y2]) => Math.min(0.4 * Math.min(x2 - x1, y2 - y1), 0.2 * whole));
  const [tail, head] = [[from[0] + x * first, from[1] + y * first], [to[0] - x * last, to[1] - y * last]];
  const length = whole - first - last;
  const depth = Math.max(0.2 * length, Math.min(7 * size, 11 * size - length));
  const points = [tail, [(tail[0] + head[0]) / 2 + y * depth, (tail[1] + head[1]) / 2 - x * depth], head];
  return points.map((point) => [point[0] + (y * size) / 2, point[1] - (x * size) / 2]); // Parts opposite arrows.
}

const along = ([a, b, c], t) => [0, 1].map((axis) => (1 - t) ** 2 * a[axis] + 2 * t * (1 - t) * b[axis] + t ** 2 * c[axis]);

class Overlay {
  constructor(model, player, signal) {
    Object.assign(this, { model, player, choices: new Map(), labels: [], boxes: new Map() });
    const onpointermove = (event) => (this.element.style.cursor = this.hit(event) ? "pointer" : "");
    this.element = h("canvas.rv-overlay", { role: "img", onclick: (event) => model.select(this.hit(event)), onpointermove });
    this.pen = this.element.getContext("2d");
    const draw = () => this.draw();
    model.on("filter select", draw);
    player.addEventListener("time", draw, { signal });
    new ResizeObserver(draw).observe(this.element);
  }

  /** What is under the pointer: a label, or else the smallest box. */
  hit({ offsetX: x, offsetY: y }) {
    const box = [...this.boxes].filter(([, box]) => within(box, x, y)).sort(([, one], [, other]) => area(one) - area(other))[0];
    return this.labels.find(({ box }) => within(box, x, y))?.selection ?? (box ? { track: box[0] } : null);
  }

  /** The best relations that hold now, grouped by pair. The selection comes first, so it is always among them. */
  arrows() {
    const { model } = this;
    const rank = (relation) => model.isSelected(relation) + (relation === model.selection?.relation);
    const now = model.shown.filter((one) => holds(one, this.player.time) && this.boxes.has(one.subject) && this.boxes.has(one.object));
    const pairs = Map.groupBy(now.sort((one, other) => rank(other) - rank(one)), pairOf);
    return [...pairs.values()].slice(0, model.style.arrows).map((all) => all.slice(0, model.style.predicatesPerArrow));
  }

  draw() {
    const { model, pen, element } = this;
    [this.width, this.height] = [element.clientWidth, element.clientHeight];
    [element.width, element.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { lineCap: "round", lineJoin: "round", textAlign: "center", textBaseline: "middle" });
    const size = clamp(Math.max(this.width, this.height) / 48, 11, 20);
    const boxAt = (track, time) => track.boxAt(time)?.map((side) => (side * this.width) / model.media.width);
    this.boxes = new Map([...model.tracks].map(([id, track]) => [id, boxAt(track, this.player.time)]).filter(([, box]) => box));
    this.labels = [];

    const arrows = this.arrows().map((all) => ({ all, best: all[0], curve: bow(this.boxes.get(all[0].subject), this.boxes.get(all[0].object), size) }));
    const lit = (relation) => !model.selection || model.isSelected(relation);
    const related = new Set(arrows.filter(({ best }) => lit(best)).flatMap(({ best }) => [best.subject, best.object]));
    for (const id of [model.selection?.track, model.selection?.subject, model.selection?.object]) related.add(id);
    const opacity = (id) => (related.has(id) ? 1 : model.selection || model.filter.objects.length ? DIMMED : 0.8);

    for (const [id, [x1, y1, x2, y2]] of this.boxes) {
      const track = model.tracks.get(id);
      Object.assign(pen, { globalAlpha: opacity(id), strokeStyle: track.colour, lineWidth: related.has(id) ? size / 5.5 : 1 });
      pen.beginPath();
      pen.roundRect(x1, y1, x2 - x1, y2 - y1, 4);
      pen.stroke();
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
    for (const { all, best, curve } of arrows.filter(({ best }) => lit(best))) {
      pen.globalAlpha = 1;
      const look = { size, ink: "#fff", plate: model.style.ink, edge: model.tracks.get(best.subject).colour };
      const corners = (width, height) =>
        [0, -1, 1, -2, 2].flatMap((shift) => [1 / 2, 1 / 3, 2 / 3].map((t) => along(curve, t)).map(([x, y]) => [x - width / 2, y + (shift - 0.5) * height]));
      const selection = { subject: best.subject, object: best.object, relation: best };
      this.label(pairOf(best), all.map((one) => `${one.predicate} ${percent(one.score)}`), look, corners, selection);
    }
    const named = [...this.boxes].filter(([id]) => related.has(id) || !arrows.length || this.boxes.size <= model.style.crowd);
    for (const [id, [x1, y1, x2, y2]] of named.sort(([one], [other]) => related.has(other) - related.has(one))) {
      const { name, colour } = model.tracks.get(id);
      pen.globalAlpha = opacity(id);
      const corners = (width, height) => [y1 - height, y1, y2 - height].flatMap((y) => [[x1, y], [x2 - width, y]]);
      this.label(id, [name], { size: size * 0.88, ink: model.style.ink, plate: colour }, corners, { track: id });
    }
    const told = arrows.flatMap(({ all }) => all).map((one) => model.sentence(one).textContent);
    element.setAttribute("aria-label", told.join(", ") || "No relation holds here");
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

  /** Draw a label at the first of `corners` that is free, trying its last place first, or leave it out. */
  label(key, lines, { size, ink, plate, edge }, corners, selection) {
    const { pen } = this;
    pen.font = `600 ${size}px ${FONT}`;
    const width = Math.min(Math.max(...lines.map((line) => pen.measureText(line).width)) + size * 0.9, this.width);
    const height = size * (1.25 * lines.length + 0.35);
    const boxes = corners(width, height)
      .map(([x, y]) => [clamp(x, 0, this.width - width), clamp(y, 0, this.height - height)])
      .map(([x, y]) => [x, y, x + width, y + height]);
    const free = ([x1, y1, x2, y2]) => !this.labels.some(({ box }) => x1 < box[2] && box[0] < x2 && y1 < box[3] && box[1] < y2);
    const choice = [this.choices.get(key) ?? 0, ...boxes.keys()].find((index) => free(boxes[index]));
    if (choice === undefined) return;
    this.choices.set(key, choice);
    this.labels.push({ box: boxes[choice], selection });
    const [x, y] = boxes[choice];
    Object.assign(pen, { fillStyle: plate, strokeStyle: edge ?? plate, lineWidth: 1.5 });
    pen.beginPath();
    pen.roundRect(x, y, width, height, size / 3);
    pen.fill();
    if (edge) pen.stroke();
    pen.fillStyle = ink;
    lines.forEach((line, row) => pen.fillText(line, x + width / 2, y + size * (0.85 + 1.25 * row), width - size / 2));
  }
}
