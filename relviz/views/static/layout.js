// Where the graph's nodes go. The same pairs always give the same picture.

/** The number of edges between every two of `ids`, or Infinity where no path joins them. */
function hops(ids, pairs) {
  const steps = ids.map((one) => ids.map((other) => (one === other ? 0 : Infinity)));
  for (const [one, other] of pairs.map((pair) => pair.map((id) => ids.indexOf(id)))) {
    if (one !== other) steps[one][other] = steps[other][one] = 1;
  }
  for (const via of ids.keys()) {
    for (const row of steps) row.forEach((known, to) => (row[to] = Math.min(known, row[via] + steps[via][to])));
  }
  return steps;
}

/** Positions by id that fill `width` by `height` around the origin. Joined nodes sit close, and none too close. */
function arrange(pairs, width, height) {
  const ids = [...new Set(pairs.flat())];
  const steps = hops(ids, pairs);
  const points = ids.map((_, index) => [-Math.cos(2.4 * index), -Math.sin(2.4 * index)].map((side) => side * Math.sqrt(index + 1)));
  const squeeze = [height / (width + height), width / (width + height)];
  for (let round = 0; round < 240; round++) {
    const heat = 1 - round / 240;
    for (const [i, one] of points.entries()) {
      for (const [j, other] of points.slice(0, i).entries()) {
        const apart = Math.hypot(one[0] - other[0], one[1] - other[1]) || 1e-6;
        const joined = steps[i][j] < Infinity;
        const [wanted, weight] = apart < 1 ? [1, 1] : joined ? [steps[i][j] ** 0.8, 1 / steps[i][j] ** 2] : [apart, 0];
        for (const axis of [0, 1]) {
          const shift = ((one[axis] - other[axis]) / apart) * (wanted - apart) * weight * (0.1 + 0.4 * heat);
          one[axis] += shift;
          other[axis] -= shift;
        }
      }
    }
    for (const point of points) for (const axis of [0, 1]) point[axis] *= 1 - 0.08 * heat * squeeze[axis];
  }
  const [xs, ys] = [width, height].map((room, axis) => {
    const values = points.map((point) => point[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return values.map((value) => (value - (low + high) / 2) * Math.min(room / (high - low), 260));
  });
  return new Map(ids.map((id, index) => [id, { x: xs[index], y: ys[index] }]));
}
