// Where the graph's nodes go, in pixels. The same pairs always give the same picture.

const NODE = [84, 80]; // The room that a node takes with its name.
const BEND = 0.11; // How far the middle of an edge lies beside the straight line, as a share of its length.

const covered = ([x1, y1, w1, h1], [x2, y2, w2, h2]) =>
  Math.max(0, (w1 + w2) / 2 - Math.abs(x1 - x2)) * Math.max(0, (h1 + h2) / 2 - Math.abs(y1 - y2));
const turnOf = (a, b, c) => Math.sign((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]));
const cross = ([a, b], [c, d]) => turnOf(a, b, c) * turnOf(a, b, d) < 0 && turnOf(c, d, a) * turnOf(c, d, b) < 0;

/** How hard it is to read nodes at `points` with `links` between their indices, each ideally of `length`, and labels of `sizes`. */
function clutter(points, links, sizes, length, width) {
  const lines = links.map((link) => link.map((index) => points[index]));
  const labels = lines.map(([[x1, y1], [x2, y2]], i) => [(x1 + x2) / 2 + BEND * (y2 - y1), (y1 + y2) / 2 - BEND * (x2 - x1), ...sizes[i]]);
  const boxes = [...points.map(([x, y]) => [x, y + 8, ...NODE]), ...labels];
  let total = 0;
  for (const [x, , across] of labels) total += 100 * Math.max(0, Math.abs(x) + across / 2 - width / 2 - NODE[0] / 2);
  for (let i = 0; i < boxes.length; i++) for (let j = 0; j < i; j++) total += 3 * covered(boxes[i], boxes[j]);
  for (const [i, [a, b]] of lines.entries()) {
    const [across, down] = [b[0] - a[0], b[1] - a[1]];
    total += 0.04 * (Math.hypot(across, down) - length) ** 2 + 0.4 * Math.abs(down) - 0.1 * across; // Best read left to right.
    if (-down > 1.5 * Math.abs(across)) total += 500; // The arrowhead would end behind a name.
    for (let j = 0; j < i; j++) total += 700 * cross([a, b], lines[j]);
    for (const point of points) {
      const share = ((point[0] - a[0]) * across + (point[1] - a[1]) * down) / (across ** 2 + down ** 2);
      if (share > 0 && share < 1) total += 60 * Math.max(0, 45 - Math.hypot(a[0] + share * across - point[0], a[1] + share * down - point[1]));
    }
  }
  for (const [i, a] of points.entries()) for (let j = 0; j < i; j++) total += 3e4 / Math.hypot(a[0] - points[j][0], a[1] - points[j][1]);
  return total;
}

/** Positions by id, on a grid of `width` by `height` around the origin: nodes swap cells while that lessens the clutter. */
function arrange(pairs, sizes, width, height) {
  const ids = [...new Set(pairs.flat())];
  const links = pairs.map((pair) => pair.map((id) => ids.indexOf(id)));
  const side = Math.max(4, Math.ceil(Math.sqrt(2 * ids.length))) | 1;
  const places = (room) => Array.from({ length: side }, (_, step) => (step / (side - 1) - 0.5) * Math.min(room, 150 * ids.length));
  const grid = places(height).flatMap((y) => places(width).map((x) => [x, y]));
  const length = clamp(1.2 * Math.sqrt((width * height) / ids.length), 150, 280) + (ids.length < 3 ? 60 : 0);
  let seed = 1;
  const random = () => (seed = (seed * 16807) % 2147483647) / 2147483647;

  const cost = () => clutter(grid.slice(0, ids.length), links, sizes, length, width);
  const swap = (one, other) => ([grid[one], grid[other]] = [grid[other], grid[one]]);
  const rounds = Math.min(300 * ids.length, 4000);
  for (let round = 0, now = cost(); round < rounds; round++) {
    const [one, other] = [Math.floor(random() * ids.length), Math.floor(random() * grid.length)];
    swap(one, other);
    const next = cost();
    // Early on a worse picture is accepted too, which gets it out of dead ends.
    if (next < now + 1500 * (1 - round / rounds) ** 3 * random()) now = next;
    else swap(one, other);
  }
  const points = grid.slice(0, ids.length);
  const [x0, y0] = [0, 1].map((axis) => points.map((point) => point[axis])).map((all) => (Math.min(...all) + Math.max(...all)) / 2);
  return new Map(ids.map((id, index) => [id, [points[index][0] - x0, points[index][1] - y0]]));
}
