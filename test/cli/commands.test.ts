import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { isAlive } from "../support/processes";
import { Project } from "../support/project";
import { COUNTER, service } from "../support/sources";
import { until } from "../support/wait";

describe("the command line", () => {
  it("registers, calls, lists and kills an actor", async () => {
    await using project = new Project({ "counter.ts": COUNTER });
    await project.json("actor", "register", "counter.ts:Counter", "--name", "hits", "--args", "[10]");
    assert.equal(await project.json("actor", "call", "hits", "add", "-3"), 7);
    assert.equal(await project.json("actor", "call", "hits", "echo", "plain text"), "plain text");
    assert.deepEqual(await project.json("actor", "call", "hits", "echo", '{"a":[null]}'), { a: [null] });
    assert.equal(await project.json("actor", "call", "hits", "say", "hello"), null);
    assert.match(
      (await project.cli("actor", "list")).stdout,
      /^ACTOR +STATE.*\nhits +ALIVE +\d+ +counter.ts:Counter\n$/,
    );
    await until(async () => /^hello\n/m.test((await project.cli("logs", "hits")).stdout));

    const { stderr, code } = await project.cli("actor", "call", "hits", "fail");
    assert.equal(code, 1);
    assert.match(stderr, /^RangeError: out of range\n +at Counter.fail \(.*counter\.ts:8:\d+\)\n$/);
    await project.json("actor", "kill", "hits");
    assert.deepEqual(await project.json("actor", "list"), []);
  });

  it("gives the status in its documented shape", async () => {
    await using project = new Project({
      "counter.ts": COUNTER,
      "service.ts": service("v1"),
      "job.ts": "export default () => new Uint8Array([1, 2]);",
    });
    await project.json("actor", "register", "counter.ts:Counter", "--name", "hits");
    const deployed = await project.json("deploy", "service.ts:Service", "--replicas", "2");
    await project.json("batcher", "create", "rows", "--batch-size", "2");
    const { id } = await project.json("job", "run", "job.ts", "--detach");
    assert.deepEqual(await project.json("job", "result", id), [1, 2]);

    const { runtime, applications, actors, batchers, jobs } = await project.json("status");
    assert.deepEqual([runtime.pid, runtime.version], [project.runtime.pid, project.runtime.version]);
    assert.deepEqual(applications, deployed.applications);
    const [{ name, url, status, message, deployments }] = applications;
    assert.deepEqual([name, new URL(url).pathname, status, message], ["Service", "/Service", "RUNNING", ""]);
    assert.deepEqual(
      [deployments[0].name, deployments[0].status, deployments[0].replicas.length],
      ["Service", "HEALTHY", 2],
    );
    for (const { tag, state, pid } of deployments[0].replicas) {
      assert.match(tag, /^Service#Service#[a-z0-9]{8}$/);
      assert.ok(state === "RUNNING" && isAlive(pid));
    }
    assert.deepEqual(
      [actors[0].name, actors[0].state, actors[0].pid],
      ["hits", "ALIVE", await project.json("actor", "call", "hits", "pid")],
    );
    assert.deepEqual([batchers[0].name, batchers[0].rows, jobs[0].id, jobs[0].state], ["rows", 0, id, "DONE"]);
    assert.match((await project.cli("status")).stdout, /APPLICATION[^]*ACTOR[^]*BATCHER[^]*JOB/);
  });

  it("fills a batcher from files as people save them, and empties it in order", async () => {
    await using project = new Project({
      "lines.jsonl": '\ufeff{"n": 1}\r\n\r\n{"n": "é"}',
      "array.json": Buffer.from('\ufeff[\n  {"n": 3},\n  {"n": 4}\n]', "utf16le"),
    });
    await project.json("batcher", "create", "rows", "--batch-size", "3");
    await project.json("batcher", "add", "rows", "lines.jsonl");
    assert.equal(await project.json("batcher", "next", "rows"), null);
    await project.json("batcher", "add", "rows", "array.json");
    await project.startCli(["batcher", "add", "rows", "-"], { input: '{"n": 5}\n' }).ended;
    project.write({ "parts/a.csv": "n\n6\n" });
    await project.json("batcher", "add", "rows", "parts");
    assert.deepEqual(await project.json("batcher", "next", "rows"), [{ n: 1 }, { n: "é" }, { n: 3 }]);
    await project.json("batcher", "done", "rows");
    assert.equal((await project.cli("batcher", "next", "rows")).stdout, '{"n":4}\n{"n":5}\n{"n":6}\n');
    await project.json("batcher", "delete", "rows");
    assert.deepEqual(await project.json("batcher", "list"), []);
  });

  it("keeps a job's output off standard output, and cancels the job on an interrupt", async () => {
    await using project = new Project({
      "jobs.ts": `export function loud() { console.log("noise"); return { ok: true }; }
        export function endless() { console.log("started"); return new Promise(() => setInterval(() => {}, 1000)); }`,
    });
    assert.deepEqual(await project.cli("job", "run", "jobs.ts:loud", "--json"), {
      stdout: '{"ok":true}\n',
      stderr: "noise\n",
      code: 0,
    });
    assert.equal((await project.cli("logs", "job-1", "--follow")).stdout, "noise\n");

    const { child, output, ended } = project.startCli(["job", "run", "jobs.ts:endless"]);
    await until(() => output.stderr.includes("started"));
    child.kill("SIGINT");
    assert.equal((await ended).code, 1);
    assert.equal((await project.json("job", "list"))[1].state, "CANCELLED");
  });

  it("finds the workspace from a folder below it, and takes paths from there", async () => {
    await using project = new Project({ "troupe.json": "{}", "src/counter.ts": COUNTER });
    mkdirSync(project.path("src", "deep"));
    await project.startCli(["actor", "register", "../counter.ts:Counter", "--name", "hits"], {
      cwd: project.path("src", "deep"),
    }).ended;
    assert.equal((await project.json("actor", "list"))[0].target, "src/counter.ts:Counter");
  });

  it("does not start a runtime only to look at it or stop it", async () => {
    await using project = new Project();
    assert.deepEqual(await project.json("status"), {
      runtime: null,
      applications: [],
      actors: [],
      batchers: [],
      pipelines: [],
      jobs: [],
      clusters: [],
    });
    assert.deepEqual(await project.json("stop"), { stopped: false });
    assert.equal(project.has(".troupe"), false);
  });

  it("follows the status and a log as they change", async () => {
    await using project = new Project({ "counter.ts": COUNTER });
    await project.json("start");
    const watch = project.startCli(["status", "--watch"]);
    await until(() => watch.output.stdout.includes("Nothing is in it yet"));
    await project.json("actor", "register", "counter.ts:Counter", "--name", "red\x1b[31m\x07");
    await until(() => /^red +ALIVE/m.test(watch.output.stdout));

    const log = project.startCli(["logs", "red\x1b[31m\x07", "--follow"]);
    await project.json("actor", "call", "red\x1b[31m\x07", "say", "live");
    await until(() => log.output.stdout.includes("err live"));
    log.child.kill();
    await project.json("stop");
    assert.equal((await watch.ended).code, 0);
  });

  it("is the runtime itself with --foreground", async () => {
    await using project = new Project();
    const { child, output, ended } = project.startCli(["start", "--foreground"]);
    await until(() => output.stdout.includes("is running"));
    assert.equal(project.runtime.pid, child.pid);
    assert.equal((await project.error("start", "--foreground")).code, "RUNTIME_UNAVAILABLE");
    child.kill("SIGINT");
    assert.equal((await ended).code, 0);
    assert.equal(project.has(".troupe/runtime.json"), false);
  });
});
