// Zooming and moving the picture in its frame: by buttons, Ctrl with the wheel, a pinch or a drag. It emits "change".

const MOST_ZOOM = 12;

class Zoom extends EventTarget {
  /** Points, and the `offset` of the picture's corner, are in shares of the frame's sides. */
  constructor(frame, picture) {
    super();
    Object.assign(this, { frame, picture, centre: [0.5, 0.5], pointers: new Map() });
    this.out = iconButton("minus", "Zoom out", () => this.by(1 / 1.6, [0.5, 0.5]));
    this.buttons = [this.out, iconButton("plus", "Zoom in", () => this.by(1.6, this.centre, [0.5, 0.5]))];
    this.set(1, [0, 0]);

    const onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // A touchpad's pinch comes as Ctrl with the wheel.
      event.preventDefault();
      this.by(Math.exp(-clamp(event.deltaY, -30, 30) / 100), this.pointOf(event));
    };
    frame.addEventListener("wheel", onwheel, { passive: false });
    frame.addEventListener("pointerdown", (event) => {
      event.target.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, this.pointOf(event));
      this.dragged = 0;
    });
    frame.addEventListener("pointermove", (event) => this.pointers.has(event.pointerId) && this.drag(event));
    for (const type of ["pointerup", "pointercancel"]) frame.addEventListener(type, ({ pointerId }) => this.pointers.delete(pointerId));
    frame.addEventListener("click", (event) => this.dragged > 0.02 && event.stopPropagation(), { capture: true });
  }

  pointOf({ clientX, clientY }) {
    const { left, top, width, height } = this.frame.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height];
  }

  drag(event) {
    const grip = () => {
      const [one, other = one] = this.pointers.values();
      return [[(one[0] + other[0]) / 2, (one[1] + other[1]) / 2], Math.hypot(one[0] - other[0], one[1] - other[1]) || 1];
    };
    const [from, spread] = grip();
    this.pointers.set(event.pointerId, this.pointOf(event));
    const [to, newSpread] = grip();
    this.dragged += Math.hypot(to[0] - from[0], to[1] - from[1]);
    this.by(newSpread / spread, from, to);
  }

  /** Zoom by `factor`, and bring what is at the point `from` to the point `to`. */
  by(factor, from, to = from) {
    const scale = clamp(this.scale * factor, 1, MOST_ZOOM);
    this.set(scale, this.offset.map((side, axis) => to[axis] - ((from[axis] - side) * scale) / this.scale));
  }

  set(scale, offset) {
    this.scale = scale < 1.001 ? 1 : scale;
    this.offset = offset.map((side) => clamp(side, 1 - this.scale, 0));
    if (this.picture) this.picture.style.transform = `translate(${this.offset.map((side) => `${side * 100}%`)}) scale(${this.scale})`;
    this.frame.classList.toggle("rv-zoomed", this.scale > 1);
    this.out.disabled = this.scale === 1;
    this.dispatchEvent(new Event("change"));
  }
}
