// What Troupe does on every cluster. It is run once for each engine.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, mkdirSync, symlinkSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import type { ClusterInfo, Troupe } from "troupe";
import { WebSocket } from "ws";
import { CONTRACT_JOBS } from "../sdk/jobs/contract";
import { isAlive } from "../support/processes";
import { Project, REPOSITORY } from "../support/project";
import { range } from "../support/rows";
import { COUNTER, GATE } from "../support/sources";
import { failureOf, until, untilTolerant } from "../support/wait";

const WORK = `import { Checkpointable, connect, JobEnvironment } from "troupe";
export function train(rate: number) {
  const loss = rate * 100;
  if (rate === 3) throw new RangeError("the loss diverged");
  return loss;
}
${GATE}
export class Training extends Checkpointable {
  state = { attempts: [] as number[] };
  async run(name: string) {
    console.log("attempt " + this.state.attempts.push(new JobEnvironment().attempt));
    await gate(name + this.state.attempts.length);
    return this.state.attempts;
  }
}
export async function gated(name: string) { console.log("waiting"); await gate(name); return name; }
export const homesick = async () => void (await connect());
export const total = (table: Float64Array) => table.reduce((a, b) => a + b, 0);
export class Totals {
  constructor(private table: Float64Array, private heard: number[] = []) {}
  add(table: Float64Array) { return this.heard.push(total(table)); }
  async report() { return (await connect()).put([total(this.table), ...this.heard]); }
}
export class Front {
  async fetch() {
    const hits = await (await connect()).actors.get<any>("hits");
    return { hits: await hits.add(1), agent: process.ppid };
  }
}
/** Each batch takes a moment until the test has seen enough. */
export async function slow(rows: { id: number }[]) {
  writeFileSync(process.env.ENOUGH + "-" + process.ppid, "");
  if (!existsSync(process.env.ENOUGH!)) await new Promise((resolve) => setTimeout(resolve, 300));
  return rows.map(({ id }) => ({ id, agent: process.ppid }));
}`;

const SERVER = `import express from "express";
import { WebSocketServer } from "ws";
const app = express();
app.post("/orders", express.json(), (req, res) => res.status(201).json({ ...req.body, from: req.ip }));
const server = app.listen(3000, "127.0.0.1");
new WebSocketServer({ server }).on("connection", (socket) => socket.on("message", (data) => socket.send(data)));`;

export const ROWS = 3000;
/** The intervals of a cluster that somebody is watching. */
export const BRISK = {
  workers: { max: 2, idleTimeoutS: 1 },
  autoscaler: { gapS: 1, windowS: 1 },
  dialBack: { host: "127.0.0.1" },
};

export interface Subject {
  project: Project;
  troupe: Troupe;
}

/** A project whose cluster "lab" has these settings, for the length of a suite. */
export function withCluster(lab: () => object, folderName?: string): Subject {
  const subject = {} as Subject;
  before(async () => {
    const files = { "work.ts": WORK, "server.ts": SERVER, "counter.ts": COUNTER, "contract.ts": CONTRACT_JOBS };
    subject.project = new Project({ ...files, "rows.csv": `id\n${range(0, ROWS).join("\n")}\n` }, folderName);
    subject.project.write({ "troupe.json": JSON.stringify({ clusters: { lab: { ...BRISK, ...lab() } } }) });
    // Tests write packages of their own into this folder, so it cannot be a link to the repository's.
    mkdirSync(subject.project.path("node_modules"));
    for (const name of ["express", "ws"]) {
      symlinkSync(join(REPOSITORY, "node_modules", name), subject.project.path("node_modules", name));
    }
    subject.troupe = await subject.project.connect();
  });
  afterEach(function () {
    if (this.currentTest?.state === "failed") console.log(subject.project.read(".troupe/logs/runtime.log"));
  });
  after(() => subject.project[Symbol.asyncDispose]());
  return subject;
}

export async function labOf({ troupe }: Subject): Promise<ClusterInfo> {
  return (await troupe.status()).clusters.find(({ name }) => name === "lab")!;
}

export const hasAllocations = (subject: Subject, amount: number) =>
  until(async () => {
    const { allocations } = await labOf(subject);
    return allocations.length === amount && allocations.every(({ workers }) => workers > 0);
  });

/** Starts a pipeline that is slow until `finish` is called, which gives its rows. */
export function startPipeline({ project }: Subject, name: string, env: object) {
  const args = [
    "--json",
    "data",
    "rows.csv",
    "--map",
    "work.ts:slow",
    "--batch-size",
    "5",
    "--cluster",
    "lab",
    "--out",
    `${name}.jsonl`,
  ];
  const { ended } = project.startCli(args, { env: { ...env, ENOUGH: project.path(`${name}.enough`) } });
  return async function finish() {
    project.write({ [`${name}.enough`]: "" });
    const { code, stdout, stderr } = await ended;
    assert.equal(code, 0, stdout + stderr);
    const rows = project
      .read(`${name}.jsonl`)
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    assert.deepEqual(
      rows.map(({ id }) => id),
      range(0, ROWS),
    );
    return rows;
  };
}

export const isBusyInTwo = ({ project }: Subject, pipeline: string) =>
  until(() => readdirSync(project.root).filter((name) => name.startsWith(`${pipeline}.enough-`)).length === 2);

/** Deploys an app that listens by itself, talks to it over HTTP and a WebSocket, and deletes it. */
async function servesExpress({ troupe: { deployments } }: Subject) {
  const url = await deployments.url(
    await deployments.deploy("server.ts", { cluster: "lab", gracefulShutdownTimeoutS: 1 }),
  );
  assert.equal((await deployments.status("server")).deployments[0]!.replicas[0]!.node, `lab/${hostname()}`);
  const headers = { "content-type": "application/json" };
  const response = await fetch(`${url}/orders`, { method: "POST", headers, body: '{"item":"tea"}' });
  assert.deepEqual([response.status, await response.json()], [201, { item: "tea", from: "127.0.0.1" }]);

  const socket = new WebSocket(url);
  await once(socket, "open");
  const large = Buffer.alloc(2_000_000, "troupe");
  socket.send(large);
  assert.ok(large.equals((await once(socket, "message"))[0]));
  const [[code]] = await Promise.all([once(socket, "close"), deployments.delete("server")]);
  assert.equal(code, 1012);
}

/** `tasksLeft` counts the engine's own jobs that have not ended. */
export function workerScenarios(subject: Subject, tasksLeft: () => number | Promise<number>) {
  const isGivenBack = async () => {
    await hasAllocations(subject, 0);
    await untilTolerant(async () => (await tasksLeft()) === 0);
  };

  it("passes the doctor's checks", async () => {
    const { checks } = await subject.project.json("doctor");
    assert.deepEqual(
      checks.filter((check) => check.subject === "lab").map(({ name, outcome }) => `${name}: ${outcome}`),
      ["reachable: ok", "authorised: ok", "Node present: ok", "shared folder: ok", "dials back: ok"],
    );
  });

  it("serves a deployment whose replicas call an actor at home, then an Express app, and gives their allocations back", async () => {
    const { project, troupe } = subject;
    await project.json("actor", "register", "counter.ts:Counter", "--name", "hits");
    const { applications } = await project.json("deploy", "work.ts:Front", "--cluster", "lab", "--replicas", "2");
    assert.deepEqual(
      applications[0].deployments[0].replicas.map(({ pid, node }) => [pid, node]),
      Array(2).fill([null, `lab/${hostname()}`]),
    );
    const agents = new Set();
    let hits = 0;
    await until(async () => {
      const answer: any = await (await fetch(applications[0].url)).json();
      assert.equal(answer.hits, ++hits);
      return agents.add(answer.agent).size === 2;
    });
    assert.ok(!agents.has(project.runtime.pid));
    await troupe.deployments.delete("Front");
    await servesExpress(subject);
    await isGivenBack();
    assert.match((await labOf(subject)).lastAction!.text, /^Gave back an allocation of 1 CPU/);
  });

  it("shares values with an actor and a job, keeps the calls' order, and takes a value back", async () => {
    const { troupe } = subject;
    const [large, small] = await Promise.all([troupe.put(new Float64Array(1e6).fill(1)), troupe.put([1, 2])]);
    const job = await troupe.executor("lab").submit("work.ts:total", large);
    assert.equal(await job.result(), 1e6);
    const actor = await troupe.actors.spawn("work.ts:Totals", { cluster: "lab", args: [small] });
    const gone = await troupe.put([0]);
    await gone.release();
    const calls = Promise.allSettled([actor.add!(large), actor.add!(gone), actor.add!([7])]);
    await Promise.all([large.release(), small.release()]);
    const outcomes = (await calls).map((outcome) => ("value" in outcome ? outcome.value : outcome.reason.code));
    assert.deepEqual(outcomes, [1, "VALUE_GONE", 2]);
    assert.deepEqual(await (await actor.report!()).get(), [3, 1e6, 7]);
    await troupe.actors.kill(actor);
    await until(async () => (await troupe.status()).sharedValues.length === 0);
    await isGivenBack();
  });

  for (const version of ["V1", "V2"]) {
    it(`scales a pipeline up and back down under autoscaler ${version}`, async () => {
      const finish = startPipeline(subject, version, { TROUPE_CLUSTER_AUTOSCALER: version });
      await hasAllocations(subject, 2);
      assert.match((await labOf(subject)).lastAction!.text, new RegExp(`^Asked for .*autoscaler ${version}`));
      await isBusyInTwo(subject, version);
      assert.equal(new Set((await finish()).map(({ agent }) => agent)).size, 2);
      await isGivenBack();
    });
  }
}

export function jobScenarios(subject: Subject) {
  it("runs an array within its throttle, and reports a failed case with its locals and this machine's paths", async () => {
    const { project, troupe } = subject;
    const jobs = await troupe.executor("lab", { maxParallel: 2 }).mapArray("work.ts:train", range(0, 6));
    const outcomes = await Promise.all(jobs.map((job) => job.result().catch(({ cause }) => cause.name)));
    assert.deepEqual(outcomes, [0, 100, 200, "RangeError", 400, 500]);
    const infos = jobs.map((job) => job.tracker.info);
    const alongside = ({ startedAtMs: at }) =>
      infos.filter((other) => other.startedAtMs! <= at && at < other.endedAtMs!).length;
    assert.ok(Math.max(...infos.map(alongside)) <= 2);
    const [{ file, line, locals }] = (await jobs[3]!.report())!.frames as any;
    assert.deepEqual(
      [file, line, locals],
      [
        project.path("work.ts"),
        4,
        [
          { name: "rate", value: "3" },
          { name: "loss", value: "300" },
        ],
      ],
    );
  });

  it("shows a job's log as it runs, and finds its result after it has ended with no runtime", async () => {
    const { project, troupe } = subject;
    const job = await troupe.executor("lab").submit("work.ts:gated", project.path("away"));
    await until(async () => (await job.stdout()) === "waiting\n" && (await job.getInfo()).state === "RUNNING");
    const pid = Number(await project.untilWritten("away.reached"));
    await project.json("stop");
    project.write({ "away.open": "" });
    await until(() => !isAlive(pid));
    assert.deepEqual(
      [await project.json("job", "result", job.jobId), await job.stdout()],
      [project.path("away"), "waiting\n"],
    );
  });

  it("goes on from a checkpoint after a timeout, and is cancelled with its process", async () => {
    const { project, troupe } = subject;
    const job = await troupe
      .executor("lab", { timeoutMin: 0.3, signalDelayS: 14, maxNumTimeout: 90 })
      .submit("work.ts:Training", project.path("timed"));
    const pid = Number(await project.untilWritten("timed2.reached"));
    await until(
      async () => (await job.stdout())?.startsWith("attempt 1\nattempt 2\n") && (await job.getInfo()).attempt >= 2,
    );
    assert.match((await job.stderr())!, /reached its time limit, and runs again from its checkpoint/);
    await job.cancel();
    assert.equal(job.state, "CANCELLED");
    await until(() => !isAlive(pid));
  });

  it("says why a job could not be started, or cannot do what it tries", async () => {
    const { troupe } = subject;
    const unready = await troupe
      .executor("lab", { setup: ["echo no such module >&2; false"] })
      .submit("work.ts:train", 1);
    assert.match((await failureOf(unready.result())).message, /no such module.*Line 1 of "setup" failed/);
    const homesick = await troupe.executor("lab").submit("work.ts:homesick");
    assert.match((await failureOf(homesick.result())).message, /has no connection to the runtime/);
    const tooLarge = await failureOf(troupe.executor("lab", { gpus: 99 }).submit("work.ts:train", 1));
    assert.deepEqual([tooLarge.name, tooLarge.cause.code], ["FailedSubmissionError", "NEVER_FITS"]);
  });
}
