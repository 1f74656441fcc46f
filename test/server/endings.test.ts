import assert from "node:assert/strict";
import { cpSync, renameSync } from "node:fs";
import { greetedControl } from "../support/control-client";
import { isAlive } from "../support/processes";
import { Project } from "../support/project";
import { COUNTER } from "../support/sources";
import { failureOf, until } from "../support/wait";

describe("how a runtime has ended", () => {
  it("is told by the next one after a crash, and not after a stop, a copy or a move", async () => {
    await using project = new Project();
    const { pid } = (await project.json("start")).runtime;
    await using copy = new Project();
    cpSync(project.path(".troupe"), copy.path(".troupe"), {
      recursive: true,
      filter: (path) => !path.endsWith("lock"),
    });
    assert.equal((await copy.json("start")).runtime.lastCrash, "");

    await project.killRuntime();
    assert.match((await project.cli("status")).stdout, /crashed.*it was killed/s);
    assert.ok((await project.json("status")).runtime.lastCrashAtMs <= Date.now());
    assert.match(project.read(".troupe/logs/runtime.log"), new RegExp(`process ${pid}, last seen.*crashed.*were lost`));

    await project.json("stop");
    const { runtime } = await project.json("start");
    assert.deepEqual([runtime.lastCrash, runtime.lastCrashAtMs], ["", null]);

    renameSync(project.path(".troupe"), project.path("away"));
    await until(() => !isAlive(runtime.pid));
    renameSync(project.path("away"), project.path(".troupe"));
    assert.equal((await project.json("start")).runtime.lastCrash, "");
  });

  it("names an uncaught exception", async () => {
    await using project = new Project({ "trap.cjs": 'process.on("SIGUSR2", () => { throw new Error("a slip"); });' });
    await project.startCli(["start"], { env: { NODE_OPTIONS: `--require ${project.path("trap.cjs")}` } }).ended;
    const { pid } = project.runtime;
    process.kill(pid, "SIGUSR2");
    await until(() => !isAlive(pid));
    assert.match((await project.json("status")).runtime.lastCrash, /uncaught exception \(a slip\)/);
  });

  it("is no crash, for the runtime or its actors, when a shutdown signals every process", async () => {
    await using project = new Project({ "counter.ts": COUNTER });
    const troupe = await project.connect();
    const hits = await troupe.actors.spawn("counter.ts:Counter", { name: "hits", maxRestarts: 0 });
    for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) {
      const pids = [await hits.pid!(), project.runtime.pid];
      for (const pid of pids) process.kill(pid, signal);
      await until(() => !pids.some(isAlive));
      assert.equal(await hits.add!(1), 1);
      assert.equal((await troupe.status()).runtime.lastCrash, "");
    }
  });

  it("says what a stop has cut short: to whoever asked for it, or else in the next status", async () => {
    const files = { "slow.ts": "export class Slow { ping() {} onStop() { return new Promise(() => {}); } }" };
    await using asked = new Project(files);
    await using signalled = new Project(files);
    for (const project of [asked, signalled]) {
      await (
        await (await project.connect()).actors.spawn("slow.ts:Slow", { name: "slow" })
      ).ping!();
    }
    const { pid } = signalled.runtime;
    process.kill(pid, "SIGTERM");
    const { stdout, stderr } = await asked.cli("--json", "stop");
    assert.match(JSON.parse(stdout).warnings.join(), /"slow"/);
    assert.match(stderr, /warning: .*"slow"/);
    assert.deepEqual((await asked.json("start")).runtime.warnings, []);

    await until(() => !isAlive(pid));
    assert.match((await signalled.json("start")).runtime.warnings.join(), /At the last stop: .*"slow"/);
  });
});

describe("a frozen runtime", () => {
  it("is named by every way to ask for the status, and then carries out only the requests that are still wanted", async () => {
    await using project = new Project();
    const troupe = await project.connect();
    const impatient = await greetedControl(project);
    const { pid } = project.runtime;
    process.kill(pid, "SIGSTOP");
    const patient = troupe.batchers.create("wanted", { batchSize: 1 });
    try {
      impatient.send("batchers.create", { name: "abandoned", options: { batchSize: 1 } });
      impatient.send("runtime.stop");
      const [fromSdk, status, doctor] = await Promise.all([
        failureOf(troupe.status()),
        project.error("status"),
        project.cli("doctor"),
      ]);
      for (const text of [fromSdk.message, status.message, doctor.stdout]) {
        assert.match(text, new RegExp(`does not answer.*kill -9 ${pid}`, "s"));
      }
      assert.equal(doctor.code, 1);
      impatient.socket.terminate();
      await until(() => impatient.socket.readyState === impatient.socket.CLOSED);
    } finally {
      process.kill(pid, "SIGCONT");
    }

    const { runtime } = await troupe.status();
    await patient;
    assert.deepEqual([runtime.pid, (await troupe.batchers.list()).map(({ name }) => name)], [pid, ["wanted"]]);
  });
});
