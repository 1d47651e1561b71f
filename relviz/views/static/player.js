// The photo or the video, and its clock. It outlives a new scoring, so that playback goes on. It emits "time".

class Player extends EventTarget {
  /** `clip` is {url, start, end, last} in the scene's seconds, or null when there is only the scene. */
  constructor(media, clip) {
    super();
    Object.assign(this, { clip, start: clip?.start ?? 0, end: clip?.end ?? media.duration, playing: false });
    this.last = clip?.last ?? Math.max(0, media.duration - 1 / (media.fps || Infinity));
    this.moveTo(this.start);
    const isVideo = media.kind === "video";
    if (clip && isVideo) {
      this.video = h("video", { src: clip.url, loop: true, playsinline: true, preload: "auto" });
      this.video.muted = true;
      for (const event of ["play", "pause"]) this.video.addEventListener(event, () => this.setPlaying(!this.video.paused));
      // The time of the frame on screen keeps boxes in step with it, which currentTime does not.
      // A frame can be reported after a pause or a seek, and then is from before them.
      const onFrame = (_, frame) => {
        if (!this.video.paused && !this.video.seeking) this.moveTo(this.start + frame.mediaTime);
        this.video.requestVideoFrameCallback(onFrame);
      };
      this.video.requestVideoFrameCallback(onFrame);
    }
    const picture = this.video ?? (clip && h("img", { src: clip.url, alt: media.name }));
    this.frame = h("div.rv-frame", { style: `--aspect: ${media.width / media.height}` }, picture);
    this.zoom = new Zoom(this.frame, picture);
    this.element = h("section.rv-card.rv-stage");
    this.transport = h("div.rv-transport", {}, isVideo && this.controls(), this.zoom.buttons, enlarger(this.element));
    fill(this.element, h("div.rv-screen", {}, this.frame), this.transport);
  }

  controls() {
    const onclick = () => (this.playing ? this.stopAt(this.time) : this.play(true));
    const button = h("button.rv-plain", { onclick });
    const oninput = () => this.seek(bar.valueAsNumber);
    const bar = h("input", { type: "range", min: this.start, max: this.end, step: "any", "aria-label": "Time", oninput });
    const reading = h("span.rv-figure");
    const showTime = () => {
      bar.value = this.position;
      reading.textContent = `${clock(this.position)} / ${clock(this.end)}`;
    };
    const showState = () => fill(button, icon(this.playing ? "pause" : "play")).setAttribute("aria-label", this.playing ? "Pause" : "Play");
    this.addEventListener("time", showTime);
    this.addEventListener("state", showState);
    showTime();
    showState();
    return [button, bar, reading];
  }

  play(playing) {
    this.setPlaying(playing);
    if (playing) this.video?.play().catch(() => this.setPlaying(!this.video.paused));
    else this.video?.pause();
  }

  seek(time) {
    this.moveTo(clamp(time, this.start, this.end));
    if (this.video) this.video.currentTime = this.time - this.start + SLACK;
  }

  stopAt(time) {
    this.play(false);
    this.seek(time);
  }

  /** Stop at the moment when `relation` is strongest. */
  goToPeak(relation) {
    const points = relation.curve ?? [[(relation.start + relation.end) / 2, 0]];
    this.stopAt(clamp(points.reduce((best, point) => (point[1] > best[1] ? point : best))[0], relation.start, relation.end));
  }

  /** Go to an object, if it is out of view. */
  reveal(track) {
    if (!track.boxAt(this.time)) this.goToPeak({ start: track.spans[0][0], end: track.spans[0][1] });
  }

  /** The last frame stays on screen until the end, so `time`, which the views draw, stops short of `position`. */
  moveTo(position) {
    Object.assign(this, { position, time: Math.min(position, this.last) });
    this.dispatchEvent(new Event("time"));
  }

  setPlaying(playing) {
    this.playing = playing;
    this.dispatchEvent(new Event("state"));
    cancelAnimationFrame(this.ticking);
    const tick = (before) => (now) => {
      this.moveTo(this.position < this.end ? Math.min(this.end, this.position + Math.max(0, now - before) / 1000) : this.start);
      this.ticking = requestAnimationFrame(tick(now));
    };
    if (playing && !this.video) tick(performance.now())(performance.now());
  }
}
