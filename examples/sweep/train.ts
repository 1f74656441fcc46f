import { JobEnvironment } from "troupe";

export interface Settings {
  rate: number;
  epochs: number;
}

const POINTS = [1, 2, 3, 4].map((x) => ({ x, y: 3 * x }));

/** Fits y = weight × x by gradient descent. Too high a rate makes it diverge. */
export function train({ rate, epochs }: Settings) {
  const job = new JobEnvironment();
  let weight = 0;
  for (let epoch = 0; epoch < epochs; epoch++) {
    const errors = POINTS.map(({ x, y }) => ({ x, error: weight * x - y }));
    const loss = errors.reduce((sum, { error }) => sum + error ** 2, 0) / errors.length;
    if (!Number.isFinite(loss)) throw new RangeError(`the loss diverged in epoch ${epoch}`);
    weight -= (2 * rate * errors.reduce((sum, { x, error }) => sum + x * error, 0)) / errors.length;
    job.logMetrics({ step: epoch, loss });
    job.reportProgress((epoch + 1) / epochs, `loss ${loss.toPrecision(3)}`);
  }
  return { weight };
}
