import { availableParallelism, cpus } from "node:os";
import { ACTOR_CASES } from "./actors";
import { BACK_END_CASES } from "./back-ends";
import { DATA_CASES } from "./data";
import { DEPLOYMENT_CASES } from "./deployments";
import { GROWTH_CASES } from "./growth";
import { JOB_CASES } from "./jobs";
import type { Case, Contender, Row } from "./row";

const SAMPLES = 5;
const CASES = [...ACTOR_CASES, ...DEPLOYMENT_CASES, ...BACK_END_CASES, ...DATA_CASES, ...JOB_CASES, ...GROWTH_CASES];

type Summary = ReturnType<typeof summaryOf>;
type Result = Awaited<ReturnType<typeof measure>>[number];

/** Prints a table as it goes, and gives the same as data. */
export async function runCases(wanted: string[], withPeers: boolean) {
  const ids = CASES.flatMap(({ rows }) => rows.map(({ id }) => id));
  const unknown = wanted.filter((id) => !ids.includes(id));
  if (unknown.length > 0) throw new Error(`There is no row ${unknown.join(", ")}. The rows are ${ids.join(", ")}.`);
  const machine = `${availableParallelism()} × ${cpus()[0]?.model}, Node ${process.versions.node}`;
  console.log(`${machine}; median (range) of ${SAMPLES} samples\n`);
  console.log("| Row | Case | Troupe | Peer | Troupe is better by | Target |\n| --- | --- | --- | --- | --- | --- |");
  const rows: Result[] = [];
  for (const each of CASES) {
    if (wanted.length > 0 && !each.rows.some(({ id }) => wanted.includes(id))) continue;
    for (const result of await measure(withPeers ? each : { ...each, peers: [] })) {
      rows.push(result);
      for (const cells of linesOf(result)) console.log(`| ${cells.join(" | ")} |`);
    }
  }
  return { machine, rows };
}

async function measure({ rows, troupe, peers = [], isSingle }: Case) {
  const present = peers.filter(({ missing }) => !missing);
  const contenders: Contender[] = [];
  const samples: number[][][] = [[], ...present.map(() => [])];
  try {
    for (const start of [troupe, ...present.map((peer) => peer.start)]) contenders.push(await start());
    // Round 0 only warms up.
    for (let round = isSingle ? SAMPLES : 0; round <= SAMPLES; round++) {
      for (const [side, contender] of contenders.entries()) {
        const figures = [await contender.sample()].flat();
        if (round > 0) samples[side]!.push(figures);
      }
    }
  } finally {
    for (const contender of contenders) await contender[Symbol.asyncDispose]();
  }
  return rows.map((row, index) => {
    const [ours, ...theirs] = samples.map((side) => summaryOf(side.map((figures) => figures[index]!))) as [
      Summary,
      ...Summary[],
    ];
    const compared = peers.map((peer) => {
      const summary = theirs[present.indexOf(peer)];
      const ratio = summary && (row.unit === "/s" ? ours.median / summary.median : summary.median / ours.median);
      return { name: peer.name, missing: peer.missing, ...summary, ratio, target: peer.targets?.[index] };
    });
    return { ...row, troupe: ours, peers: compared };
  });
}

function summaryOf(samples: number[]) {
  const sorted = samples.toSorted((a, b) => a - b);
  return { median: sorted[sorted.length >> 1]!, samples: sorted };
}

/** One line for each peer. */
function linesOf({ id, title, unit, limit, troupe, peers }: Result) {
  const own = [id, title, figure(troupe, unit)];
  if (peers.length === 0)
    return [
      [
        ...own,
        "",
        "",
        limit === undefined ? "" : `at most ${limit}${unit}${troupe.median > limit ? ", **missed**" : ""}`,
      ],
    ];
  return peers.map(({ name, missing, ratio, target, ...summary }, index) => [
    ...(index === 0 ? own : ["", "", ""]),
    ratio === undefined ? `${name}: not measured (${missing})` : `${name} ${figure(summary as Summary, unit)}`,
    ratio === undefined ? "" : `${rounded(ratio)}×`,
    target === undefined ? "" : `${target}×${ratio !== undefined && ratio < target ? ", **missed**" : ""}`,
  ]);
}

function figure({ median, samples }: Summary, unit: Row["unit"]) {
  const spread = samples.length > 1 ? ` (${rounded(samples[0]!)}–${rounded(samples.at(-1)!)})` : "";
  return `${rounded(median)}${unit === "ms" || unit === "MiB" ? " " : ""}${unit}${spread}`;
}

function rounded(value: number) {
  return value.toLocaleString("en-US", {
    maximumSignificantDigits: 3,
    notation: value >= 1e6 ? "compact" : "standard",
  });
}
