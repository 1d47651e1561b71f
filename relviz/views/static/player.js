// The photo or the video, and its clock. It outlives a new scoring, so that playback goes on. It emits "time".

class Player extends EventTarget {
  /** `clip` is {url, start, end} in the scene's seconds, or null when there is only the scene. */
  constructor(media, clip) {
    super();
    Object.assign(this, { clip, start: clip?.start ?? 0, end: clip?.end ?? media.duration, playing: false });
    this.time = this.start;
    const isVideo = media.kind === "video";
    if (clip && isVideo) {
      this.video = h("video", { src: clip.url, loop: true, playsinline: true, preload: "auto" });
      this.video.muted = true;
      for (const event of ["play", "pause"]) this.video.addEventListener(event, () => this.setPlaying(!this.video.paused));
      // The time of the frame on screen keeps boxes in step with it, which currentTime does not.
      const onFrame = (_, frame) => {
        if (this.playing) this.moveTo(this.start + frame.mediaTime);
        this.video.requestVideoFrameCallback(onFrame);
      };
      this.video.requestVideoFrameCallback(onFrame);
    }
    const picture = this.video ?? (clip && h("img", { src: clip.url, alt: media.name }));
    this.frame = h("div.rv-frame", { style: `--aspect: ${media.width / media.height}` }, picture);
    this.element = h("section.rv-card.rv-stage");
    fill(this.element, h("div.rv-screen", {}, this.frame), isVideo ? this.controls() : enlarger(this.element));
  }

  controls() {
    const button = h("button.rv-plain", { onclick: () => this.play(!this.playing) });
    const oninput = () => this.seek(bar.valueAsNumber);
    const bar = h("input", { type: "range", min: this.start, max: this.end, step: "any", "aria-label": "Time", oninput });
    const reading = h("span.rv-figure");
    const showTime = () => {
      bar.value = this.time;
      reading.textContent = `${clock(this.time)} / ${clock(this.end)}`;
    };
    const showState = () => fill(button, icon(this.playing ? "pause" : "play")).setAttribute("aria-label", this.playing ? "Pause" : "Play");
    this.addEventListener("time", showTime);
    this.addEventListener("state", showState);
    showTime();
    showState();
    return h("div.rv-transport", {}, button, bar, reading, enlarger(this.element));
  }

  play(playing) {
    if (!this.video) this.setPlaying(playing);
    else if (playing) this.video.play().catch(() => this.setPlaying(false));
    else this.video.pause();
  }

  seek(time) {
    this.moveTo(clamp(time, this.start, this.end));
    if (this.video) this.video.currentTime = this.time - this.start + SLACK;
  }

  /** Stop at the moment when `relation` is strongest. */
  visit(relation) {
    const points = relation.curve ?? [[(relation.start + relation.end) / 2, 0]];
    this.play(false);
    this.seek(clamp(points.reduce((best, point) => (point[1] > best[1] ? point : best))[0], relation.start, relation.end));
  }

  moveTo(time) {
    this.time = time;
    this.dispatchEvent(new Event("time"));
  }

  setPlaying(playing) {
    this.playing = playing;
    this.dispatchEvent(new Event("state"));
    cancelAnimationFrame(this.ticking);
    const tick = (before) => (now) => {
      this.moveTo(this.time < this.end ? Math.min(this.end, this.time + Math.max(0, now - before) / 1000) : this.start);
      this.ticking = requestAnimationFrame(tick(now));
    };
    if (playing && !this.video) tick(performance.now())(performance.now());
  }
}
