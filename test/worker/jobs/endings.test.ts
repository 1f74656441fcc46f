import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import type { Troupe } from "troupe";
import { Project, REPOSITORY } from "../../support/project";

const JOBS = `import { execFileSync, spawn } from "node:child_process";
import { createWriteStream, mkdirSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { Readable } from "node:stream";
import { createGzip } from "node:zlib";
import { connect, JobEnvironment } from "troupe";
const LINES = Array.from({ length: 2000 }, (_, index) => "line " + index + "\\n");
const boom = () => { throw new Error("boom"); };

export function hookSetsCode() { process.on("exit", () => { process.exitCode = 0; }); boom(); }
export function hookExits() { process.on("exit", () => process.exit(0)); boom(); }
export function hookThrows() { process.on("exit", boom); }
export function throwsLater() { setTimeout(boom, 20); }
export function rejectsLater() { void Promise.resolve().then(boom); }
export function exitsEarly() { process.exit(0); }
export function exitsLater() { setTimeout(() => process.exit(2), 20); }
export function blocks() { setImmediate(() => execFileSync(process.execPath, ["-e", "setTimeout(() => {}, 60_000)"])); return "kept"; }
export function unstorable() { mkdirSync(new JobEnvironment().paths.folder + "/result.txt", { recursive: true }); return 1; }
export function hookFails() { process.on("exit", () => process.exit(3)); return "fine"; }

export function stream(path: string) { const out = createWriteStream(path); for (const line of LINES) out.write(line); out.end(); }
export function promise(path: string) { void writeFile(path, LINES.join("")); }
export function gzip(path: string) { Readable.from(LINES).pipe(createGzip()).pipe(createWriteStream(path)); }
export function child(path: string) { spawn(process.execPath, ["-e", "process.stdin.pipe(fs.createWriteStream(process.argv[1]))", path]).stdin.end(LINES.join("")); }
export function timer(path: string) { setTimeout(() => writeFileSync(path, LINES.join("")), 200); }
export function hook(path: string) { process.once("beforeExit", () => promise(path)); }
export function streamAndThrow(path: string) { stream(path); boom(); }
export async function client() { await (await connect()).status(); }
export function server() { createServer().listen(0, "127.0.0.1"); return "fine"; }
export function neverDone(path: string) { const out = createWriteStream(path); setInterval(() => out.write("tick"), 20); }`;

describe("how a job ends", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => {
    project = new Project({ "jobs.ts": JOBS });
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());

  const submit = (name: string, options = {}) =>
    troupe.executor("local", options).submit(`jobs.ts:${name}`, project.path(name));
  const exitCodeByHand = async (folder: string) =>
    (await project.startNode([`${REPOSITORY}/dist/job.js`, folder]).ended).code;

  const FAILURES = {
    hookSetsCode: /boom/,
    hookExits: /boom/,
    hookThrows: /boom/,
    throwsLater: /boom/,
    rejectsLater: /boom/,
    exitsLater: /called process.exit\(2\) after it had returned/,
    exitsEarly: /exited with code 0 before the function returned/,
  };
  for (const [name, why] of Object.entries(FAILURES)) {
    it(`is a failure for "${name}" in its state, its result and its exit code`, async () => {
      const job = await submit(name);
      await assert.rejects(job.result(), why);
      assert.deepEqual([job.state, await exitCodeByHand(job.paths.folder)], ["FAILED", 1]);
    });
  }

  it("is a failure if the result cannot be stored", async () => {
    await assert.rejects((await submit("unstorable")).result(), /its result could not be stored: EISDIR/);
  });

  it("is a failure if the system will never start its process", async function () {
    if (process.platform !== "linux") this.skip();
    const program = `import { connect } from "troupe";
      const troupe = await connect();
      process.env.TOO_LONG = "x".repeat(200_000);
      const job = await troupe.executor().submit("jobs.ts:client");
      console.log(JSON.stringify((await job.exception()).message));`;
    assert.match(await project.run(program), /could not be started.*E2BIG/);
  });

  it("is a failure under the debug executor too, whatever an exit hook does", async () => {
    assert.equal((await project.cli("job", "run", "jobs.ts:hookExits", "--executor", "debug")).code, 1);
  });

  it("is a success if only an exit hook says otherwise", async () => {
    const job = await submit("hookFails");
    assert.deepEqual([await job.result(), await exitCodeByHand(job.paths.folder)], ["fine", 0]);
  });

  for (const name of ["stream", "promise", "gzip", "child", "timer", "hook", "streamAndThrow"]) {
    it(`comes only once the file of "${name}" is whole`, async () => {
      const job = await submit(name);
      await job.wait();
      const bytes = readFileSync(project.path(name));
      assert.equal(String(name === "gzip" ? gunzipSync(bytes) : bytes).split("\n").length, 2001);
      assert.equal(job.state, name === "streamAndThrow" ? "FAILED" : "DONE");
      assert.doesNotMatch((await job.stderr())!, /still open/);
    });
  }

  it("comes with the result and a warning if pending work blocks the process", async () => {
    const job = await submit("blocks", { timeoutMin: 0.1 });
    assert.equal(await job.result(), "kept");
    assert.match((await job.getInfo()).message, /killed after it had returned/);
  });

  it("comes with no warning if only Troupe's client is open", async () => {
    const job = await submit("client");
    await job.result();
    assert.equal((await job.getInfo()).message, "");
  });

  it("comes with a warning that names what was left open, before any time limit", async () => {
    const cases = [
      [await submit("server"), /still open: 1 connection/],
      [await submit("neverDone", { timeoutMin: 0.1 }), /still open: .*1 timer/],
    ] as const;
    for (const [job, warning] of cases) {
      await job.result();
      assert.match((await job.getInfo()).message, warning);
      assert.match((await job.stderr())!, warning);
    }
    if (process.platform === "linux") assert.match((await cases[1][0].getInfo()).message, /the file .*neverDone/);
  });
});
