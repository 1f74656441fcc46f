// The runtime, its workers and each caller run under a cap on all of their writable memory, Buffers included. The cap
// ends a process whose memory follows its input. Below the cap, the peak of each process is held to what the case allows.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Troupe } from "troupe";
import * as limits from "../../runtime/contracts/limits";
import { CLI, Project, REPOSITORY } from "../support/project";
import { CASES, PRELUDE, WORK } from "./limit-cases";

/** The cap also counts memory that is never touched, of which one case needs 2 GiB. */
const CAP_BYTES = 4 * 1024 ** 3;
const USUAL_PEAK_MIB = 400;

const program = (act: string) => `
const CLI = ${JSON.stringify(CLI)};
const fromPackage = require("node:module").createRequire(${JSON.stringify(join(REPOSITORY, "package.json"))});
const { connect } = fromPackage("troupe");
let troupe;
${PRELUDE}
connect().then(async (connected) => {
  troupe = connected;
  const outcome = await (async () => { ${act} })().catch((error) => error.code + " " + error.message);
  console.log(JSON.stringify({ outcome: String(outcome), peakMib: process.resourceUsage().maxRSS / 1024 }));
  process.exit(0);
});`;

describe("the limits", () => {
  it("each have a case", () => {
    const tried = Object.entries(CASES).filter(([, cases]) => Object.keys(cases).length > 0);
    assert.deepEqual(tried.map(([limit]) => limit).sort(), Object.keys(limits).sort());
  });
});

(process.platform === "linux" ? describe : describe.skip)("under a cap on memory", () => {
  let project: Project;
  let troupe: Troupe;
  let factsBefore: unknown;

  const underCap = (...args: string[]) =>
    promisify(execFile)("prlimit", [`--data=${CAP_BYTES}`, process.execPath, ...args], { cwd: project.root });

  /** What no refusal may change. A process that had died would show as another id. */
  async function facts() {
    const { runtime, actors, applications, batchers, jobs } = await troupe.status();
    const state = await (await troupe.actors.get("kept")).kept!();
    const replicas = applications.map(({ deployments }) => deployments[0]!.replicas);
    return [runtime.pid, actors.map(({ name, pid }) => [name, pid]), replicas, batchers, jobs, state];
  }

  before(async () => {
    project = new Project({ "work.ts": WORK, "troupe.json": '{ "http": { "maxBodyMb": 8 } }' });
    await underCap(CLI, "start");
    troupe = await project.connect();
    await troupe.actors.spawn("work.ts:Work", { name: "work" });
    await troupe.actors.spawn("work.ts:Work", { name: "kept", durable: true });
    await troupe.deployments.deploy("work.ts:Work");
    factsBefore = await facts();
  });
  after(() => project[Symbol.asyncDispose]());

  for (const [limit, cases] of Object.entries(CASES)) {
    for (const [title, { act, expected, peakMib = USUAL_PEAK_MIB }] of Object.entries(cases)) {
      it(`${limit} holds for ${title}`, async () => {
        project.write({ "case.cjs": program(act) });
        const startMib = new Map(project.processes().map(({ pid }) => [pid, resetPeakMib(pid)]));
        const caller = JSON.parse((await underCap("case.cjs")).stdout);
        assert.match(caller.outcome, expected);
        const others = project.processes().map(({ pid }) => peakMibOf(pid) - (startMib.get(pid) ?? 0));
        assert.ok(Math.max(caller.peakMib, ...others) < peakMib, `${caller.peakMib} MiB, and ${others.join()}`);
        assert.deepEqual(await facts(), factsBefore);
      });
    }
  }
});

/** The most memory that the process has had in use; 0 if it has just ended. */
function peakMibOf(pid: number) {
  try {
    return Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0) / 1024;
  } catch {
    return 0;
  }
}

/** Lowers the peak to what the process has in use now, and gives that. */
function resetPeakMib(pid: number) {
  try {
    writeFileSync(`/proc/${pid}/clear_refs`, "5");
  } catch {
    // The peak then stays where it was, which only lets a case take more.
  }
  return peakMibOf(pid);
}
