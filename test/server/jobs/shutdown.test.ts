import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Job, Troupe } from "troupe";
import { isAlive } from "../../support/processes";
import { Project, REPOSITORY } from "../../support/project";
import { GATE } from "../../support/sources";
import { until } from "../../support/wait";

// The first attempt of each job waits for ever, and any later one returns.
const JOBS = `import { spawn } from "node:child_process";
import { once } from "node:events";
import { Checkpointable, JobEnvironment } from "troupe";
${GATE}
export const isFirst = () => new JobEnvironment().attempt === 1;
export async function plain(name: string) { if (isFirst()) await gate(name); return "again"; }
export function busy(name: string) {
  if (!isFirst()) return "again";
  void gate(name);
  for (;;) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}
export function handling(name: string) { process.on("SIGTERM", () => process.exit(0)); return plain(name); }
export class Saving extends Checkpointable {
  state = { steps: 0 };
  async run(name: string) { this.state.steps++; await plain(name); return this.state.steps; }
}
export class Parent extends Checkpointable {
  state = { steps: 0 };
  async run(name: string) {
    if (++this.state.steps > 1 || !isFirst()) return this.state.steps;
    const child = spawn("sleep", ["600"]);
    writeFileSync(name + ".reached", String(child.pid));
    await once(child, "exit");
    throw new Error("The child has died.");
  }
}`;

(process.platform === "win32" ? describe.skip : describe)("a stop signal", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => {
    project = new Project({ "jobs.ts": JOBS, "troupe.json": '{ "clusters": { "lab": { "type": "local" } } }' });
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());

  let gates = 0;
  /** Gives the job once it is under way, and the process that is to get the signal. */
  async function start(name: string, executor = "local"): Promise<{ job: Job; pid: number }> {
    const gate = `gate-${++gates}`;
    const job = await troupe.executor(executor).submit(`jobs.ts:${name}`, project.path(gate));
    return { job, pid: Number(await project.untilWritten(`${gate}.reached`)) };
  }

  const CASES = [
    ["busy", "SIGHUP", "again"],
    ["handling", "SIGTERM", "again"],
    ["Saving", "SIGINT", 2],
    ["Parent", "SIGTERM", 2],
  ] as const;
  for (const [name, signal, result] of CASES) {
    it(`pre-empts "${name}" if ${signal} reaches the job just before the runtime`, async () => {
      const { job, pid } = await start(name);
      const runtime = project.runtime.pid;
      process.kill(pid, signal);
      await until(() => !isAlive(pid));
      process.kill(runtime, signal);
      await until(() => !isAlive(runtime));
      assert.deepEqual([await job.result(), (await job.getInfo()).attempt], [result, 2]);
    });
  }

  it("fails a job that alone has got it", async () => {
    const { job, pid } = await start("Saving");
    process.kill(pid, "SIGTERM");
    await assert.rejects(job.result(), /killed by SIGTERM before the function returned/);
    assert.equal((await job.getInfo()).attempt, 1);
  });

  it("pre-empts a job on a cluster whose node shuts down", async () => {
    const { job, pid } = await start("Saving", "lab");
    const supervisor = parseInt((await job.getInfo()).cluster!.engineId!, 10);
    process.kill(pid, "SIGHUP");
    await until(() => !isAlive(pid));
    process.kill(supervisor, "SIGHUP");
    assert.equal(await job.result(), 2);
  });

  it("ends a job for good, with the reason, if a supervisor finds its hundredth attempt cut short", async () => {
    const job = await troupe.executor("lab").submit("jobs.ts:isFirst");
    await job.wait();
    const news = join(job.paths.folder, "attempt.json");
    writeFileSync(news, JSON.stringify({ phase: "running", attempt: 100, timeouts: 0, host: "", startedAtMs: 1 }));
    rmSync(job.paths.result);
    await project.startNode([join(REPOSITORY, "dist", "node-agent.js"), "job", job.paths.folder]).ended;
    assert.match(JSON.parse(readFileSync(news, "utf8")).ending.message, /started 100 times/);
  });
});
