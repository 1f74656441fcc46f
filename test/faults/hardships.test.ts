import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, chmodSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { MAX_UNREAD_BYTES } from "../../runtime/contracts/limits";
import { callFrame } from "../../runtime/rpc/frames";
import { greetedControl } from "../support/control-client";
import { isAlive } from "../support/processes";
import { Project } from "../support/project";
import { range } from "../support/rows";
import { COUNTER, GATE } from "../support/sources";
import { until } from "../support/wait";
import { freeze } from "./faults";

const WORK = `${GATE}
import { once } from "node:events";
export const slow = async (folder: string) => (await gate(folder + "/job"), "slept");
export class Service {
  sent = 0;
  pid() { return process.pid; }
  count() { return this.sent; }
  async slow() { await gate("request"); return "slept"; }
  large() { this.sent++; return new Uint8Array(2 ** 20); }
  fetch() {
    return new Response(new ReadableStream({ pull: (stream) => stream.enqueue(this.large()) }));
  }
  async flood(mebibytes: number) {
    for (let left = mebibytes * 16; left > 0; left--)
      if (!process.stdout.write("x".repeat(65_535) + "\\n")) await once(process.stdout, "drain");
    console.log("the last line");
  }
}`;

/** Resolves with the count once it has begun to grow and then stood still for many questions. */
async function plateauOf(count: () => Promise<number>) {
  let last = 0;
  let repeats = 0;
  await until(async () => {
    const now = await count();
    [last, repeats] = [now, now === last ? repeats + 1 : 0];
    return last > 0 && repeats >= 20;
  });
  return last;
}

describe("hard times", () => {
  it("recovers from journals with a torn tail", async () => {
    await using project = new Project({ "counter.ts": COUNTER });
    const troupe = await project.connect();
    const hits = await troupe.actors.spawn("counter.ts:Counter", { name: "hits", durable: true });
    const rows = await troupe.batchers.create("rows", { batchSize: 3 });
    for (const round of [1, 2]) {
      await Promise.all([hits.add!(1), rows.add([round])]);
      await project.killRuntime();
      for (const folder of ["actors", "batchers"]) {
        const journal = project.path(".troupe", folder, readdirSync(project.path(".troupe", folder))[0]!);
        appendFileSync(journal, readFileSync(journal).subarray(0, 14));
      }
    }
    await rows.add([3]);
    assert.deepEqual([await hits.add!(1), await rows.next()], [3, [1, 2, 3]]);
  });

  it("has the doctor name a damaged journal, and goes on from a backup of it", async () => {
    await using project = new Project({ "counter.ts": COUNTER });
    const register = () => project.json("actor", "register", "counter.ts:Counter", "--name", "hits", "--durable");
    await register();
    await project.json("actor", "call", "hits", "add", "4");
    await project.json("stop");
    const journal = project.path(".troupe", "actors", readdirSync(project.path(".troupe", "actors"))[0]!);
    const backup = readFileSync(journal);
    writeFileSync(journal, "not a journal");
    assert.equal((await project.error("actor", "call", "hits", "add", "0")).code, "ACTOR_DIED");
    const { code, stdout } = await project.cli("doctor");
    assert.match(`${code} ${stdout}`, /^1 .*health +FAILED +hits is DEAD.*is damaged at byte 0/s);

    writeFileSync(journal, backup);
    await register();
    assert.equal(await project.json("actor", "call", "hits", "add", "0"), 4);
    assert.equal((await project.cli("doctor")).code, 0);
  });

  it("names the file of a job that is damaged", async () => {
    await using project = new Project({ "fail.ts": `export function fail() { throw new Error("no"); }` });
    await project.error("job", "run", "fail.ts:fail");
    for (const [file, command] of Object.entries({
      "result.bin": "result",
      "report.json": "report",
      "submission.json": "rerun",
    })) {
      project.write({ [`.troupe/jobs/job-1/${file}`]: "junk" });
      const { code, message } = await project.error("job", command, "job-1");
      assert.deepEqual([code, message.includes(file)], ["STATE_DAMAGED", true]);
    }
  });

  it("makes its folder private again, and mends a damaged runtime.json", async () => {
    await using project = new Project({ ".troupe/.gitignore": "*" });
    chmodSync(project.path(".troupe"), 0o755);
    await project.json("start");
    assert.equal(statSync(project.path(".troupe")).mode & 0o777, 0o700);
    const { token } = project.runtime;
    project.write({ ".troupe/runtime.json": "junk" });
    await until(() => project.read(".troupe/runtime.json").includes(token));
    assert.deepEqual(await project.json("stop"), { stopped: true });
  });

  it("names the process of a frozen runtime that it cannot stop", async () => {
    await using project = new Project();
    const { pid } = (await project.json("start")).runtime;
    process.kill(pid, "SIGSTOP");
    const { code, message } = await project.error("stop").finally(() => process.kill(pid, "SIGCONT"));
    assert.deepEqual([code, message.includes(`End process ${pid}`)], ["RUNTIME_UNAVAILABLE", true]);
  });

  it("starts once for twenty starters, past a stale lock whose process id is now a stranger's", async () => {
    await using project = new Project();
    await project.json("start");
    const stale = project.runtime;
    await project.killRuntime();
    const stranger = spawn("sleep", ["600"]);
    using _ = { [Symbol.dispose]: () => void stranger.kill() };
    project.write({ ".troupe/runtime.json": JSON.stringify({ ...stale, pid: stranger.pid }) });
    await project.json("stop");
    project.write({ ".troupe/runtime.json": JSON.stringify({ ...stale, pid: stranger.pid }) });

    const started = await Promise.all(range(0, 20).map(() => project.json("start")));
    assert.deepEqual([...new Set(started.map(({ runtime }) => runtime.pid))], [project.runtime.pid]);
    await until(() => project.processes().filter(({ command }) => command.includes("server.js")).length === 1);
    assert.ok(isAlive(stranger.pid!));
  });

  it("tells those who wait when the state folder is deleted under them, and starts empty", async () => {
    await using project = new Project({ "work.ts": WORK });
    const troupe = await project.connect();
    const service = await troupe.deployments.deploy("work.ts:Service");
    const job = await troupe.executor().submit("work.ts:slow", project.root);
    const waits = [service.slow!(), job.result()].map((wait) => wait.catch(({ code }: any) => code));
    await until(() => project.has("job.reached") && project.has("request.reached"));
    const pids = project.processes().map(({ pid }) => pid);
    rmSync(project.path(".troupe"), { recursive: true, maxRetries: 5 });

    for (const code of await Promise.all(waits)) assert.match(code, /^(RUNTIME_STOPPED|JOB_NOT_FOUND|ACTOR_DIED)$/);
    await until(() => !pids.some(isAlive));
    assert.deepEqual((await troupe.status()).applications, []);
  });

  it("replaces nothing and loses no call when the machine wakes from a sleep longer than its health checks", async () => {
    await using project = new Project({ "work.ts": WORK });
    const troupe = await project.connect();
    const service = await troupe.deployments.deploy("work.ts:Service", {
      healthCheckPeriodS: 0.05,
      healthCheckTimeoutS: 3,
    });
    const pid = await service.pid!();
    const job = await troupe.executor().submit("work.ts:slow", project.root);
    const request = service.slow!();
    await until(() => project.has("job.reached") && project.has("request.reached"));

    const everything = project.processes().map(({ pid }) => pid);
    await freeze(everything, 10_000);
    project.write({ "job.open": "", "request.open": "" });
    assert.deepEqual([await request, await job.result(), await service.pid!()], ["slept", "slept", pid]);
    assert.deepEqual(
      [(await job.getInfo()).attempt, (await troupe.deployments.status(service)).status],
      [1, "RUNNING"],
    );
  });

  describe("with a peer that misbehaves", () => {
    let project: Project;
    before(() => void (project = new Project({ "work.ts": WORK })));
    after(() => project[Symbol.asyncDispose]());
    const mebibytesUnread = MAX_UNREAD_BYTES / 2 ** 20;

    it("keeps only the end of a flooded log", async () => {
      const noisy = await (await project.connect()).actors.spawn("work.ts:Service", { name: "noisy" });
      await noisy.flood!(100);
      await until(async () => (await project.json("logs", "noisy")).text.endsWith("the last line\n"));
      const logs = readdirSync(project.path(".troupe", "logs"));
      assert.ok(
        logs.reduce((sum, name) => sum + statSync(project.path(".troupe", "logs", name)).size, 0) < 11 * 2 ** 20,
      );
    });

    it("stops producing a response that its client does not read", async () => {
      const { deployments } = await project.connect();
      const service = await deployments.deploy("work.ts:Service");
      const { port, pathname } = new URL(await deployments.url(service));
      const socket = connect(Number(port), "127.0.0.1").pause();
      using _ = { [Symbol.dispose]: () => void socket.destroy() };
      socket.write(`GET ${pathname} HTTP/1.1\r\nhost: localhost\r\n\r\n`);
      assert.ok((await plateauOf(service.count!)) < 100);
    });

    it("stops taking calls from a caller that reads no answers, and goes on when it does", async () => {
      const actor = await (await project.connect()).actors.spawn("work.ts:Service", { name: "callee" });
      using control = await greetedControl(project);
      const { id } = (await control.ask("actors.get", { name: "callee", namespace: "default" })).result;
      const socket = connect(
        (await control.ask("actors.locate", { id, callerPid: process.pid })).result.socket,
      ).pause();
      using _ = { [Symbol.dispose]: () => void socket.destroy() };
      const calls = 4 * mebibytesUnread;
      // The padding keeps the calls from all arriving in one read.
      for (const call of range(0, calls))
        socket.write(callFrame(call, { address: id, key: "" }, "large", ["x".repeat(30_000)]));
      assert.ok((await plateauOf(actor.count!)) < 2 * mebibytesUnread);
      socket.resume();
      await until(async () => (await actor.count!()) === calls);
    });

    it("does the same on the control port, and serves others meanwhile", async () => {
      const troupe = await project.connect();
      using control = await greetedControl(project);
      control.socket.pause();
      // Each refusal repeats the name, and so is as large.
      const last = range(0, 4 * mebibytesUnread).map(() => control.send("x".repeat(2 ** 20)));
      const batcher = control.send("batchers.create", { name: "late", options: { batchSize: 1 } });
      await plateauOf(async () => control.socket.bufferedAmount);
      assert.deepEqual(await troupe.batchers.list(), []);

      control.socket.resume();
      await until(() => control.messages.some(({ id }) => id === batcher));
      assert.deepEqual([control.messages.length, (await troupe.batchers.list()).length], [last.length + 2, 1]);
      control.socket.close();
      await once(control.socket, "close");
    });
  });
});
