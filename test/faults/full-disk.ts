// Run by full-disk.test.ts, where it is allowed to mount a small disk.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { Project } from "../support/project";
import { COUNTER, service } from "../support/sources";
import { storedJobs } from "../support/stored-jobs";
import { failureOf, until } from "../support/wait";

const NOTES = `export class Notes {
  state = { text: "" };
  set(text: string) { console.log(text); this.state.text = text; }
  get() { return this.state.text; }
}
export const echo = (value: unknown) => value;
export const forever = () => new Promise(() => setInterval(() => {}, 1000));`;

function fillDisk(project: Project) {
  const filler = project.path(".troupe", "filler");
  assert.throws(() => writeFileSync(filler, Buffer.alloc(16 * 2 ** 20)), { code: "ENOSPC" });
  return () => rmSync(filler);
}

async function refusesChanges(project: Project) {
  const troupe = await project.connect();
  const notes = await troupe.actors.spawn("notes.ts:Notes", { name: "notes", durable: true });
  const api = await troupe.deployments.deploy("service.ts:Service");
  const rows = await troupe.batchers.create("rows", { batchSize: 2 });
  const job = await troupe.executor().submit("notes.ts:echo", "done");
  const write = (row: string) =>
    troupe.data.from([{ row }]).write(project.path(".troupe", "out.jsonl"), { showProgress: false });
  await Promise.all([notes.set!("before"), rows.add([1, 2]), job.wait(), write("before")]);
  await until(() => storedJobs(project)[0]?.state === "DONE");

  const members = troupe.actors.family("notes.ts:Notes", { name: "members", durable: true });
  await members.get("old").get!();
  const hog = await troupe.actors.spawn("notes.ts:Notes", { name: "hog" });
  await hog.get!();

  const makeRoom = fillDisk(project);
  const long = "x".repeat(100_000);
  project.write({ "service.ts": service("v2") });
  const changes = {
    state: () => notes.set!(long),
    firstState: () => members.get("new").set!(long),
    rows: () => rows.add([long]),
    actor: () => troupe.actors.spawn("notes.ts:Notes", { name: "refused" }),
    code: () => troupe.actors.spawn("counter.ts:Counter", { name: "refused" }),
    deploy: () => troupe.deployments.deploy("service.ts:Service"),
    batcher: () => troupe.batchers.create("refused", { batchSize: 1 }),
    job: () => troupe.executor().submit("notes.ts:echo", long),
    output: () => write(long),
  };
  const refusals: Record<string, string> = {};
  for (const [name, change] of Object.entries(changes)) {
    const { code, message } = await failureOf(change());
    refusals[name] = /no space left.*disk/s.test(message) ? code : `${code}: ${message}`;
  }
  assert.deepEqual(refusals, {
    ...Object.fromEntries(Object.keys(changes).map((name) => [name, "STORAGE_FAILED"])),
    job: "SUBMISSION_FAILED",
  });

  await troupe.actors.kill("hog");
  assert.equal((await failureOf(hog.get!())).code, "ACTOR_DIED");

  assert.match((await troupe.status()).health.messages.join(), /The runtime is FAILING: .*its disk is full/);

  const isAsBefore = async () => {
    const { actors, batchers, jobs } = await troupe.status();
    assert.deepEqual(
      [await notes.get!(), await api.version!(), await job.result(), project.read(".troupe/out.jsonl")],
      ["before", "v1", "done", '{"row":"before"}\n'],
    );
    assert.deepEqual(
      [actors.map(({ name }) => name).sort(), batchers.length, jobs.length],
      [["members", "notes"], 1, 1],
    );
  };
  await isAsBefore();
  assert.equal(await members.get("new").get!(), "");

  await project.killRuntime();
  assert.equal((await project.json("start")).runtime.impairment.kind, "FAILING");
  makeRoom();
  await isAsBefore();
  assert.deepEqual([await rows.next(), await rows.next()], [[1, 2], null]);
  for (const change of [changes.state, changes.rows, changes.actor, changes.deploy, changes.job, changes.output])
    await change();
  assert.deepEqual([await notes.get!(), await api.version!()], [long, "v2"]);
  await troupe.close();
}

async function savesCancellationLater(project: Project) {
  const troupe = await project.connect();
  // The record is larger than a block, so that it cannot fit into room that its file already has.
  const job = await troupe.executor("local", { passEnv: ["X".repeat(5000)] }).submit("notes.ts:forever");
  const savedState = () => storedJobs(project).at(-1)?.state;
  await until(() => savedState() === "RUNNING");

  const makeRoom = fillDisk(project);
  const { code, message } = await failureOf(job.cancel());
  assert.match(`${code} ${message}`, /^STORAGE_FAILED .*has taken effect.*no space left.*cancel again/s);
  assert.equal((await troupe.status()).jobs.find(({ id }) => id === job.jobId)?.state, "CANCELLED");

  makeRoom();
  await until(() => savedState() === "CANCELLED");
  await job.cancel();
  await troupe.close();
}

async function startsOnFullDisk(project: Project) {
  await project.json("batcher", "create", "filling", "--batch-size", "1");
  await project.json("stop");
  const makeRoom = fillDisk(project);
  await project.json("batcher", "delete", "filling");
  makeRoom();
}

void (async () => {
  await using project = new Project({ "notes.ts": NOTES, "counter.ts": COUNTER, "service.ts": service("v1") });
  mkdirSync(project.path(".troupe"));
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=8m", "tmpfs", project.path(".troupe")]);
  try {
    await refusesChanges(project);
    await savesCancellationLater(project);
    await startsOnFullDisk(project);
  } finally {
    await project.cli("stop");
    execFileSync("umount", ["--lazy", project.path(".troupe")]);
  }
  console.log("Nothing was lost.");
})();
