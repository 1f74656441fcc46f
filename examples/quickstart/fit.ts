/** A job: an exported function. Debug-run it with a rate of 1 to stop where it diverges. */
export function fitSlope(rate: number) {
  const points = [1, 2, 3, 4].map((x) => ({ x, y: 3 * x }));
  let slope = 0;
  for (let step = 1; step <= 200; step++) {
    const gradient = points.reduce((sum, { x, y }) => sum + 2 * x * (slope * x - y), 0) / points.length;
    slope -= rate * gradient;
    if (Math.abs(slope) > 1e6) throw new RangeError(`diverged at step ${step}`);
  }
  return { slope: Number(slope.toFixed(3)) };
}
