// Measures the build in dist/ through its public SDK, in turns with a peer: npm run bench [-- row ids]
import { availableParallelism, cpus } from "node:os";
import { ACTOR_ROWS } from "./actors";
import { DATA_ROWS } from "./data";
import { DEPLOYMENT_ROWS } from "./deployments";
import { JOB_ROWS } from "./jobs";
import type { Row } from "./row";

const SAMPLES = 7;
const ROWS = [...ACTOR_ROWS, ...DEPLOYMENT_ROWS, ...DATA_ROWS, ...JOB_ROWS];

function summary(samples: number[], unit: Row["unit"]) {
  const sorted = samples.toSorted((a, b) => a - b);
  const median = sorted[sorted.length >> 1]!;
  const show = (value: number) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });
  return {
    median,
    text: `${show(median)}${unit === "/s" ? "" : " "}${unit} (${show(sorted[0]!)}–${show(sorted.at(-1)!)})`,
  };
}

async function measure({ id, title, unit, troupe, peer }: Row) {
  await using ours = await troupe();
  await using theirs = await peer?.start();
  const samples: [number[], number[]] = [[], []];
  for (let round = 0; round <= SAMPLES; round++) {
    const pair = [await ours.sample(), await theirs?.sample()];
    // The first round only warms up.
    if (round > 0) pair.forEach((value, side) => samples[side]!.push(value ?? NaN));
  }
  const [us, them] = samples.map((side) => summary(side, unit));
  if (!peer) return [id, title, us!.text, "", ""];
  const ratio = unit === "/s" ? us!.median / them!.median : them!.median / us!.median;
  const verdict = peer.target === undefined ? "" : ` (target ${peer.target}×${ratio < peer.target ? ", missed" : ""})`;
  return [id, title, us!.text, `${peer.name} ${them!.text}`, `${ratio.toFixed(2)}×${verdict}`];
}

async function main() {
  const wanted = process.argv.slice(2);
  const unknown = wanted.filter((id) => !ROWS.some((row) => row.id === id));
  if (unknown.length > 0)
    throw new Error(`There is no row ${unknown.join(", ")}. The rows are ${ROWS.map(({ id }) => id).join(", ")}.`);
  console.log(
    `${availableParallelism()} × ${cpus()[0]?.model}, Node ${process.versions.node}; median (range) of ${SAMPLES} samples\n`,
  );
  console.log("| Row | Case | Troupe | Peer | Troupe is better by |\n| --- | --- | --- | --- | --- |");
  for (const row of ROWS)
    if (wanted.length === 0 || wanted.includes(row.id)) console.log(`| ${(await measure(row)).join(" | ")} |`);
}

void main();
