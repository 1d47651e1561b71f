import { make } from "./common.js";

// Sizes are in CSS pixels. A box is [left, top, right, bottom].
const MARGIN = 8;
const BORDER = 3;
const SMALLEST_MARK = 16;
const SMALL_OBJECT = 32;
// A zoomed view or a close-up is this many times as large as its objects.
const SURROUNDINGS = 1.5;
const LEAST_ZOOM = 1.4;
const MOST_ZOOM = 10;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const size = ([left, top, right, bottom]) => [right - left, bottom - top];
const centre = ([left, top, right, bottom]) => [(left + right) / 2, (top + bottom) / 2];
const area = (box) => size(box).reduce((product, side) => product * Math.max(side, 0), 1);
const around = ([x, y], [width, height]) => [x - width / 2, y - height / 2, x + width / 2, y + height / 2];
const overlap = (one, other) => area(one.map((side, n) => (n < 2 ? Math.max : Math.min)(side, other[n])));

function union(boxes) {
  const present = boxes.filter(Boolean);
  return present[0]?.map((_, n) => (n < 2 ? Math.min : Math.max)(...present.map((box) => box[n])));
}

function put(element, box) {
  const [width, height] = size(box);
  Object.assign(element.style, { left: `${box[0]}px`, top: `${box[1]}px`, width: `${width}px`, height: `${height}px` });
}

/** Lays a picture out on the stage, whole or zoomed, with each object's box and label, and a close-up if it is small. */
export class Marks {
  #step = 0;
  #steps = [];
  #stage = [0, 0];
  #places = new Map();

  constructor(item, media) {
    Object.assign(this, { item, media });
    this.parts = ["subject", "object"].map((role) => ({
      outline: make("div", { className: `mark ${role}`, hidden: true }),
      label: make("span", { className: `label chip ${role}`, hidden: true }, item[role]),
      closeUp: make("canvas", { className: `close-up ${role}`, hidden: true, ariaHidden: true }),
    }));
    const layers = ["outline", "closeUp", "label"].flatMap((layer) => this.parts.map((part) => part[layer]));
    this.element = make("div", { className: "slide" }, media, ...layers);
  }

  /** What the next call of `zoom` does. */
  get zoomLabel() {
    return this.#step === 0 ? "Zoom in" : this.#step < this.#steps.length - 1 ? "Zoom more" : "Zoom out";
  }

  /** Go on from the whole picture to both objects, to each one, and back. */
  zoom() {
    this.#step = (this.#step + 1) % (this.#steps.length || 1);
  }

  reset() {
    this.#step = 0;
  }

  /** `boxes` has the subject's and the object's as fractions of the picture, or null for one that is not marked. */
  draw(boxes) {
    const { element, media } = this;
    if (element.clientWidth !== this.#stage[0] || element.clientHeight !== this.#stage[1]) this.#measure();
    const { roles, factor } = this.#steps[this.#step];
    const focus = union(roles.map((role) => boxes[role]));
    if (focus) this.focus = centre(focus);
    const sides = this.fitted.map((side) => side * factor);
    const origin = this.#stage.map((room, axis) => {
      const spare = room - sides[axis];
      const margin = 4 * MARGIN;
      return spare >= 0 ? spare / 2 : clamp(room / 2 - (this.focus?.[axis] ?? 0.5) * sides[axis], spare - margin, margin);
    });
    const onStage = (box) => box.map((side, n) => origin[n % 2] + side * sides[n % 2]);
    put(media, onStage([0, 0, 1, 1]));

    // An outline lies outside its object, so that it covers none of a thin one.
    const outlines = boxes.map((box) => {
      if (!box) return null;
      const outline = around(centre(onStage(box)), size(onStage(box)).map((side) => Math.max(side + 2 * BORDER, SMALLEST_MARK)));
      return overlap(outline, [0, 0, ...this.#stage]) ? outline : null;
    });
    const taken = outlines.filter(Boolean);
    this.parts.forEach(({ outline, label }, role) => {
      outline.hidden = label.hidden = !outlines[role];
      if (outline.hidden) return;
      put(outline, outlines[role]);
      const [left, top, right, bottom] = outlines[role];
      const [width, height] = [label.offsetWidth, label.offsetHeight];
      const above = [[left, top - height], [right - width, top - height]];
      const below = [[right - width, bottom], [left, bottom]];
      this.#place(label, [...(role ? [...below, ...above] : [...above, ...below]), [right, top], [left - width, top]], taken);
    });
    this.parts.forEach(({ closeUp }, role) => {
      closeUp.hidden = this.#step > 0 || !boxes[role] || !this.small[role];
      if (closeUp.hidden) return;
      this.#enlarge(closeUp, boxes[role]);
      this.#place(closeUp, [[0, 0], [Infinity, 0], [0, Infinity], [Infinity, Infinity]], taken);
    });
  }

  get #pixels() {
    const { media } = this;
    return [media.videoWidth ?? media.naturalWidth, media.videoHeight ?? media.naturalHeight];
  }

  /** Fit the picture to the stage, and find the zoom steps and the objects that are small at that size. */
  #measure() {
    const { element, item } = this;
    this.#stage = [element.clientWidth, element.clientHeight];
    const scale = Math.min(...this.#stage.map((room, axis) => (room - 2 * MARGIN) / this.#pixels[axis]));
    this.fitted = this.#pixels.map((side) => side * scale);
    const largest = (roles) => {
      const sizes = item.marks[0].map((_, at) => size(union(roles.map((role) => item.marks[role][at])) ?? [0, 0, 0, 0]));
      return this.fitted.map((side, axis) => side * Math.max(...sizes.map((sides) => sides[axis])));
    };
    const [both, ...singles] = [[0, 1], [0], [1]].map((roles) => {
      const factor = Math.min(...largest(roles).map((side, axis) => this.#stage[axis] / (side * SURROUNDINGS)));
      return { roles, factor: clamp(factor, 1, MOST_ZOOM) };
    });
    const steps = singles.filter(({ factor }) => factor >= LEAST_ZOOM * both.factor);
    if (both.factor >= LEAST_ZOOM || !steps.length) steps.unshift({ ...both, factor: Math.max(both.factor, LEAST_ZOOM) });
    this.#steps = [{ roles: [], factor: 1 }, ...steps];
    this.#step = Math.min(this.#step, steps.length);

    const closeUpSide = clamp(0.36 * Math.min(...this.#stage), 72, 200);
    this.small = this.parts.map(({ closeUp }, role) => {
      closeUp.style.width = closeUp.style.height = `${closeUpSide}px`;
      closeUp.width = closeUp.height = closeUpSide * devicePixelRatio;
      const sides = largest([role]);
      return Math.min(...sides) < SMALL_OBJECT && Math.max(...sides) * SURROUNDINGS < closeUpSide;
    });
  }

  #enlarge(canvas, box) {
    const inPixels = box.map((side, n) => side * this.#pixels[n % 2]);
    const side = Math.max(...size(inPixels), SMALLEST_MARK) * SURROUNDINGS;
    const [left, top] = around(centre(inPixels), [side, side]);
    const pen = canvas.getContext("2d");
    const scale = canvas.width / side;
    pen.clearRect(0, 0, canvas.width, canvas.height);
    pen.drawImage(this.media, -left * scale, -top * scale, ...this.#pixels.map((length) => length * scale));
    pen.strokeStyle = getComputedStyle(canvas).borderTopColor;
    pen.lineWidth = 1.5 * devicePixelRatio;
    pen.strokeRect((inPixels[0] - left) * scale, (inPixels[1] - top) * scale, ...size(inPixels).map((length) => length * scale));
  }

  /** Move an element to whichever of these top left corners covers least of the `taken` boxes, and add it to them. */
  #place(element, corners, taken) {
    const sides = [element.offsetWidth, element.offsetHeight];
    const options = corners.map((corner, index) => {
      const [left, top] = corner.map((at, axis) => clamp(at, 0, this.#stage[axis] - sides[axis]));
      const box = [left, top, left + sides[0], top + sides[1]];
      const covered = taken.reduce((sum, other) => sum + overlap(box, other) / Math.min(area(box), area(other)), 0);
      // It stays where it is unless another place is clearly better, so that it does not flicker.
      return { box, index, cost: covered - (this.#places.get(element) === index ? 0.2 : 0) };
    });
    const { box, index } = options.reduce((best, option) => (option.cost < best.cost - 1e-6 ? option : best));
    this.#places.set(element, index);
    Object.assign(element.style, { left: `${box[0]}px`, top: `${box[1]}px` });
    taken.push(box);
  }
}
