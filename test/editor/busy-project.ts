import { Project } from "../support/project";
import { range } from "../support/rows";
import { untilTolerant } from "../support/wait";

const EMBED = `import { batched } from "troupe/serve";
export class Embedder {
  static options = { autoscaling: { maxReplicas: 3, targetOngoingRequests: 4, upscaleDelayS: 3, metricsIntervalS: 1, lookBackPeriodS: 2 } };
  embed = batched(async (texts: string[]) => {
    await new Promise((resolve) => setTimeout(resolve, 20 + 30 * Math.random()));
    return texts.map((text) => text.length);
  }, { maxBatchSize: 8 });
  async fetch(request: Request) {
    const text = await request.text();
    if (text === "") throw new Error("there is no text");
    return { length: await this.embed(text) };
  }
}`;

const TRAIN = `import { JobEnvironment } from "troupe";
export async function train({ rate, layers }: { rate: number; layers: number }) {
  await new Promise((resolve) => setTimeout(resolve, 100 * layers));
  const loss = Math.abs(Math.log10(rate) + 2) / 4 + 0.3 / layers;
  for (let step = 0; step <= 10 * layers; step++) new JobEnvironment().logMetrics({ step, trainLoss: 0.9 * loss + Math.exp(-step / 4) });
  if (rate >= 1 && layers > 2) throw new RangeError("the loss diverged");
  return { loss, epochs: 10 * layers };
}`;

const SCORE = `import { existsSync } from "node:fs";
import { connect } from "troupe";
const pause = (ms: number) => existsSync("enough") || new Promise((resolve) => setTimeout(resolve, ms));
export async function clean(rows: object[]) { await pause(2); return rows; }
export class Model { async run(rows: object[]) { await pause(50); return rows; } }
if (import.meta.main) {
  const { data } = await connect();
  await data.read("reviews.csv").mapBatches(clean, { batchSize: 20 }).mapBatches(Model, { batchSize: 20, concurrency: 1 }).write("scored.jsonl");
}`;

/** A project with something of each kind to put under load. */
export function busyProject(folderName?: string) {
  const cases = [0.001, 0.01, 1].flatMap((rate) => [1, 2, 4].map((layers) => `${JSON.stringify({ rate, layers })}\n`));
  const files = { "embed.ts": EMBED, "train.ts": TRAIN, "score.ts": SCORE, "troupe.json": "{}" };
  return new Project(
    { ...files, "cases.jsonl": cases.join(""), "reviews.csv": `id\n${range(0, 100_000).join("\n")}\n` },
    folderName,
  );
}

/** Starts requests, a pipeline and a sweep, and gives the function that ends them. */
export async function putUnderLoad(project: Project) {
  const [{ url }] = (await project.json("deploy", "embed.ts:Embedder")).applications;
  await project.json("job", "run", "train.ts:train", "--each", "cases.jsonl", "--detach");
  const pipeline = project.startCli(["run", "score.ts"]);
  let isOver = false;
  let sent = 0;
  const post = async () => (await fetch(url, { method: "POST", body: ++sent % 40 === 0 ? "" : "text" })).text();
  const clients = range(0, 12).map(() => untilTolerant(() => post().then(() => isOver), 600_000));
  return async () => {
    isOver = true;
    project.write({ enough: "" });
    await Promise.all([...clients, pipeline.ended]);
  };
}
