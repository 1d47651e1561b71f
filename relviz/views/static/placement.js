// Where labels go: inside the picture, clear of each other, off the objects, and near what they name.
// This is placement.py for the browser, and that file explains the numbers.

const ALIGNMENTS = [[0, -1, -1], [0, 0, 0], [0.5, -0.5, 0], [1, -1, 0], [1, 0, 1]];
const PLACES = [0.15, 1, 2, 3.5, 5, 7, 10, 14].flatMap((gap) =>
  [0, 4, 1, 3, 2].flatMap((down) => [1, 3, 2, 4, 0].map((across) => [gap, across, down])),
);
const COVERING = 40;
const TOLERANCE = 3;

const centre = ([x1, y1, x2, y2]) => [(x1 + x2) / 2, (y1 + y2) / 2];
const area = ([x1, y1, x2, y2]) => Math.max(0, x2 - x1) * Math.max(0, y2 - y1);
const overlap = (a, b) => area([Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])]);
const nearestIn = (box, point) => point.map((side, axis) => clamp(side, box[axis], box[axis + 2]));

class LabelLayout {
  constructor(width, height, size, obstacles, memory) {
    const weights = obstacles.map((box) => COVERING * (1 - overlap(box, [0, 0, width, height]) / (width * height)) ** 2);
    Object.assign(this, { corner: [width, height], size, obstacles, weights, memory, taken: [] });
  }

  /** The box for a label of the box `anchor`, which may be a point, or null if other labels leave no room. */
  place(key, anchor, width, height) {
    const candidate = (choice) => ({ choice, ...this.candidate(anchor, [width, height], PLACES[choice]) });
    const before = this.memory.get(key);
    let best = before && candidate(before.choice);
    if (!best || best.cost > before.cost + TOLERANCE) {
      best = PLACES.map((_, choice) => candidate(choice)).reduce((one, other) => (other.cost < one.cost - 1e-3 ? other : one));
      if (best.cost === Infinity) return null;
      this.memory.set(key, best);
    }
    this.taken.push(best.box);
    return best.box;
  }

  candidate(anchor, sides, [gap, ...alignments]) {
    const [x, y] = alignments.map((alignment, axis) => {
      const [ofAnchor, ofLabel, away] = ALIGNMENTS[alignment];
      const start = anchor[axis] + ofAnchor * (anchor[axis + 2] - anchor[axis]) + ofLabel * sides[axis] + away * gap * this.size;
      return clamp(start, 0, this.corner[axis] - sides[axis]);
    });
    const box = [x, y, x + sides[0], y + sides[1]];
    if (this.taken.some((other) => overlap(box, other) > 0)) return { box, cost: Infinity };
    const share = (obstacle) => overlap(box, obstacle) / Math.max(1, Math.min(area(box), area(obstacle)));
    const covering = this.obstacles.reduce((sum, obstacle, index) => sum + share(obstacle) * this.weights[index], 0);
    const gaps = [0, 1].map((axis) => Math.max(0, anchor[axis] - box[axis + 2], box[axis] - anchor[axis + 2]));
    return { box, cost: covering + (gaps[0] + gaps[1]) / this.size };
  }
}

/** A short line from a label's box to its anchor, which is empty if the two all but touch. */
function leaderLine(label, anchor, size) {
  const end = nearestIn(anchor, centre(label));
  const start = nearestIn(label, end);
  return new Path2D(start.some((side, axis) => Math.abs(side - end[axis]) > size / 3) ? `M${start}L${end}` : "");
}
