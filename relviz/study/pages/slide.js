import { make } from "./common.js";
import { Marks } from "./marks.js";

// A span shorter than this is shown as a still picture, since a loop of it would only flicker.
const SHORTEST_LOOP = 0.25;
const SLACK = 0.05;
// A span's ends are rounded to a tenth of a second, and its last frame stays on screen for a moment.
const ROUNDING = 0.15;
// A study of schema version 1 can lack a few boxes at either end of a span. The nearest stands in for up to this many.
const HELD_STEPS = 5;

/** A track's box at a step, which may be fractional, or null while its object is out of view. */
function boxAt(boxes, step) {
  const [first, last] = [boxes.findIndex(Boolean), boxes.findLastIndex(Boolean)];
  if (step < first && first <= HELD_STEPS) return boxes[first];
  if (step > last && boxes.length - 1 - last <= HELD_STEPS) return boxes[last] ?? null;
  const [before, after] = [boxes[Math.floor(step)], boxes[Math.ceil(step)]];
  return before && after ? before.map((side, index) => side + (after[index] - side) * (step % 1)) : boxes[Math.round(step)];
}

/** An item's clip or photo with its two marks. It loads and seeks as soon as it is made, before it is shown. */
export class Slide {
  paused = false;
  whole = false;
  #measured = false;
  #hasPicture = false;
  #time = 0;

  /** `onChange` is called once the picture has loaded, or has failed to. */
  constructor(item, source, onChange) {
    this.item = item;
    this.isVideo = item.kind === "video";
    this.media = this.isVideo
      ? make("video", { muted: true, playsInline: true, preload: "auto", disablePictureInPicture: true })
      : make("img", { alt: "The photo to judge", draggable: false });
    this.marks = new Marks(item, this.media);
    this.element = this.marks.element;
    this.media.onloadedmetadata = () => {
      this.media.currentTime = this.#time = item.start;
      this.#measured = true;
    };
    this.media.onload = this.media.onseeked = this.media.onloadeddata = () => {
      if (this.#hasPicture || this.media.seeking) return;
      this.#measured = this.#hasPicture = true;
      onChange();
    };
    this.media.onerror = onChange;
    this.media.src = source;
  }

  get failed() {
    return this.isVideo ? Boolean(this.media.error) : this.media.complete && !this.media.naturalWidth;
  }

  /** Whether there is a picture to judge. */
  get loaded() {
    return this.#hasPicture && !this.failed;
  }

  /** Keep the loop going and move the marks. Returns how far through the loop it is, from 0 to 1. */
  tick() {
    const { media, item } = this;
    if (!this.#measured || this.failed) return 0;
    if (!this.isVideo) {
      this.#mark(0);
      return 0;
    }
    const [start, end] = this.whole ? [0, media.duration] : [item.start, Math.min(item.end, media.duration)];
    const still = end - start < SHORTEST_LOOP;
    const outside = media.currentTime < start - SLACK || media.currentTime > end + (still ? SLACK : 0);
    if (!media.seeking && (outside || (media.ended && !still))) media.currentTime = Math.min(start, end);
    if (this.paused || still) media.pause();
    // A phone that saves power refuses to play until the rater presses "Play".
    else if (media.paused) media.play().catch((error) => (this.paused ||= error.name === "NotAllowedError"));
    if (!media.seeking) this.#time = media.currentTime;
    this.#mark(this.#time);
    return still ? 0 : (media.currentTime - start) / (end - start);
  }

  /** Leave the stage, ready to play from the start of the span again. */
  stop() {
    this.paused = this.whole = false;
    this.marks.reset();
    if (!this.isVideo || !this.#measured) return;
    this.media.pause();
    this.media.currentTime = this.item.start;
  }

  /** Give up the decoder and the connection, of which a browser has few. */
  dispose() {
    this.media.removeAttribute("src");
    if (this.isVideo) this.media.load();
  }

  #mark(time) {
    const { start, end, marks } = this.item;
    const within = !this.whole || (time >= start - ROUNDING && time <= end + ROUNDING);
    const fraction = end > start ? Math.min(Math.max((time - start) / (end - start), 0), 1) : 0;
    this.marks.draw(marks.map((boxes) => (within ? boxAt(boxes, fraction * (boxes.length - 1)) : null)));
  }
}
