import { make } from "./common.js";

// A span shorter than this is shown as a still picture, since a loop of it would only flicker.
const SHORTEST_LOOP = 0.25;
const SLACK = 0.05;
const LABEL_PERCENT = 10;

/** An item's clip or photo with its two marks. It loads and seeks as soon as it is made, before it is shown. */
export class Slide {
  paused = false;
  whole = false;

  constructor(item, source) {
    this.item = item;
    this.isVideo = item.kind === "video";
    this.media = this.isVideo
      ? make("video", { muted: true, playsInline: true, preload: "auto", disablePictureInPicture: true })
      : make("img", { alt: "The photo to judge" });
    this.marks = ["subject", "object"].map((role) =>
      make("div", { className: `mark ${role}`, hidden: true }, make("span", { className: "chip" }, item[role])),
    );
    this.element = make("div", { className: "slide" }, this.media, ...this.marks);
    this.media.addEventListener(this.isVideo ? "loadedmetadata" : "load", () => this.#loaded());
    this.media.src = source;
  }

  get failed() {
    return this.isVideo ? Boolean(this.media.error) : this.media.complete && !this.media.naturalWidth;
  }

  /** Keep the loop going and move the marks. Returns how far through the loop it is, from 0 to 1. */
  tick() {
    const { media, item } = this;
    if (!this.ready) return 0;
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
    if (!media.seeking) this.#mark(media.currentTime);
    return still ? 0 : (media.currentTime - start) / (end - start);
  }

  /** Leave the stage, ready to play from the start of the span again. */
  stop() {
    this.paused = this.whole = false;
    if (!this.isVideo || !this.ready) return;
    this.media.pause();
    this.media.currentTime = this.item.start;
  }

  /** Give up the decoder and the connection, of which a browser has few. */
  dispose() {
    this.media.removeAttribute("src");
    if (this.isVideo) this.media.load();
  }

  #loaded() {
    const { media } = this;
    const aspect = this.isVideo ? media.videoWidth / media.videoHeight : media.naturalWidth / media.naturalHeight;
    this.element.style.setProperty("--aspect", aspect);
    if (this.isVideo) media.currentTime = this.item.start;
    this.ready = true;
  }

  #mark(time) {
    const { start, end, marks } = this.item;
    const within = !this.whole || (time >= start - SLACK && time <= end + SLACK);
    const fraction = end > start ? Math.min(Math.max((time - start) / (end - start), 0), 1) : 0;
    marks.forEach((boxes, role) => {
      const step = fraction * (boxes.length - 1);
      const [before, after] = [boxes[Math.floor(step)], boxes[Math.ceil(step)]];
      const mark = this.marks[role];
      mark.hidden = !(within && before && after);
      if (mark.hidden) return;
      const [x1, y1, x2, y2] = before.map((side, index) => 100 * (side + (after[index] - side) * (step % 1)));
      mark.classList.toggle("roomy", (role ? 100 - y2 : y1) > LABEL_PERCENT);
      mark.style.inset = `${y1}% ${100 - x2}% ${100 - y2}% ${x1}%`;
    });
  }
}
