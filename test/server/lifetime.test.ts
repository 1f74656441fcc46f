import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, rmSync } from "node:fs";
import { WebSocket } from "ws";
import { isAlive } from "../support/processes";
import { Project, REPOSITORY } from "../support/project";
import { COUNTER, GATE, service } from "../support/sources";
import { until } from "../support/wait";

const STUBBORN = `import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
export class Stubborn {
  child() { return spawn("sleep", ["600"]).pid; }
  spin() { writeFileSync("spinning", ""); for (;;); }
  onStop() { writeFileSync("cleaned-up", ""); }
}`;

/** Preloaded into a runtime, this makes the state folder refuse sockets, as some network disks do. */
const NO_SOCKETS = `const { Server } = require("node:net");
const { listen } = Server.prototype;
Server.prototype.listen = function (...args) {
  if (!String(args[0]).startsWith("lock/")) return listen.apply(this, args);
  process.nextTick(() => this.emit("error", Object.assign(new Error("listen EIO"), { code: "EIO" })));
  return this;
};`;

describe("the runtime's life", () => {
  it("ends up as one process when many start it at once, also after a crash", async () => {
    await using project = new Project({}, `a-path-too-long-for-a-socket-${"x".repeat(120)}`);
    const server = [`${REPOSITORY}/dist/server.js`, project.root, project.path(".troupe")];
    for (let round = 0; round < 3; round++) {
      const racers = Array.from({ length: 8 }, () => project.startNode(server));
      await until(() => racers.every(({ output }) => output.stdout.includes("\n")));
      const winners = racers.filter(({ output }) => output.stdout.includes("ready"));
      assert.deepEqual(
        winners.map(({ child }) => child.pid),
        [project.runtime.pid],
      );
      await Promise.all(racers.filter((racer) => racer !== winners[0]).map(({ ended }) => ended));
      await project.killRuntime();
    }
    const started = await Promise.all([1, 2, 3, 4].map(() => project.json("start")));
    assert.equal(new Set(started.map(({ runtime }) => runtime.pid)).size, 1);
    assert.deepEqual(
      readdirSync(project.path(".troupe", "lock")).filter((name) => /^\d+$/.test(name)),
      ["4"],
    );
  });

  it("is one process, and comes back after a crash, on a disk that cannot hold sockets", async () => {
    await using project = new Project({ "no-sockets.cjs": NO_SOCKETS });
    const server = [`${REPOSITORY}/dist/server.js`, project.root, project.path(".troupe")];
    const start = async () => {
      const { output } = project.startNode(["--require", project.path("no-sockets.cjs"), ...server]);
      await until(() => output.stdout.includes("\n"));
      return JSON.parse(output.stdout).kind;
    };
    assert.deepEqual([await start(), await start()], ["ready", "taken"]);
    await project.killRuntime();
    assert.equal(await start(), "ready");
    assert.deepEqual(readdirSync(project.path(".troupe", "lock")), ["2.json"]);
  });

  it("ends a runtime in the foreground that cannot start", async () => {
    await using project = new Project({ ".troupe/state.json": "junk" });
    assert.equal((await project.error("start", "--foreground")).code, "STATE_DAMAGED");
  });

  for (const ending of ["a stop", "kill -9"]) {
    it(`brings back actors, deployments and batchers after ${ending}, and old handles go on working`, async () => {
      await using project = new Project({ "counter.ts": COUNTER, "service.ts": service("v1") });
      const troupe = await project.connect();
      const hits = await troupe.actors.spawn("counter.ts:Counter", { name: "hits", args: [100] });
      await troupe.actors.kill(await troupe.actors.spawn("counter.ts:Counter", { name: "gone" }));
      const api = await troupe.deployments.deploy("service.ts:Service", { numReplicas: 2 });
      const url = await troupe.deployments.url(api);
      const rows = await troupe.batchers.create("rows", { batchSize: 2 });
      await rows.add([1, 2, 3, 4]);
      assert.deepEqual([await hits.add(1), await api.version(), await rows.next()], [101, "v1", [1, 2]]);
      project.write({ "service.ts": service("edited") });

      await (ending === "a stop" ? project.json("stop") : project.killRuntime());
      await until(() => project.processes().length === 0);

      assert.deepEqual([await hits.add(1), await api.version(), await rows.next()], [101, "v1", [3, 4]]);
      assert.equal(await troupe.deployments.url(api), url);
      assert.equal((await (await fetch(url)).json()).version, "v1");
      await until(async () => (await troupe.deployments.status(api)).status === "RUNNING");
      assert.deepEqual(await troupe.actors.list(), ["hits"]);
      await assert.rejects(troupe.actors.get("gone"), { code: "ACTOR_DIED" });
    });
  }

  it("leaves no busy or frozen worker behind when it is killed, nor their children", async () => {
    await using project = new Project({ "stubborn.ts": STUBBORN, "counter.ts": COUNTER });
    const troupe = await project.connect();
    const busy = await troupe.actors.spawn("stubborn.ts:Stubborn");
    const frozen = await (await troupe.actors.spawn("counter.ts:Counter")).pid();
    const child = await busy.child();
    const interrupted = busy.spin().catch((error) => error.code);
    await until(() => project.has("spinning"));
    process.kill(frozen, "SIGSTOP");
    const pids = [child, ...project.processes().map(({ pid }) => pid)];

    await project.killRuntime();
    await until(() => !pids.some(isAlive));
    assert.equal(await interrupted, "ACTOR_DIED");
  });

  it("ends a worker's children together with the worker", async () => {
    await using project = new Project({ "stubborn.ts": STUBBORN });
    const troupe = await project.connect();
    const child = await (await troupe.actors.spawn("stubborn.ts:Stubborn", { name: "parent" })).child();
    process.kill((await troupe.status()).actors[0]!.pid!, "SIGKILL");
    await until(() => !isAlive(child));
  });

  it("runs clean-ups when it stops, fails the calls that wait, and is not revived by them", async () => {
    await using project = new Project({ "stubborn.ts": STUBBORN });
    const troupe = await project.connect();
    await (await troupe.actors.spawn("stubborn.ts:Stubborn", { name: "tidy" })).child();
    const batcher = await troupe.batchers.create("rows", { batchSize: 1 });
    const waiting = batcher[Symbol.asyncIterator]()
      .next()
      .catch((error) => error.code);
    await batcher.next();
    await project.json("stop");
    assert.equal(await waiting, "RUNTIME_STOPPED");
    assert.deepEqual(
      [project.has("cleaned-up"), project.processes().filter(({ command }) => command.includes("dist/"))],
      [true, []],
    );
  });

  it("lets an onStop finish that was already running", async () => {
    const source = `${GATE}export class Slow { pid() { return process.pid; } async onStop() { await gate("stop"); writeFileSync("done", ""); } }`;
    await using project = new Project({ "slow.ts": source, "counter.ts": COUNTER });
    await using owner = await project.connect();
    const witnessPid = await (await owner.actors.spawn("counter.ts:Counter", { name: "witness" })).pid();
    const slowPid = await (await owner.actors.spawn("slow.ts:Slow")).pid();
    await owner.close();
    await until(() => project.has("stop.reached"));
    const { pid, url } = project.runtime;
    process.kill(pid, "SIGTERM");

    // Once the last living actor has gone, only the onStop keeps the runtime from ending its workers and exiting. That
    // it answers two requests in turn shows that it has had the chance.
    await until(() => !isAlive(witnessPid));
    for (let turn = 0; turn < 2; turn++) assert.equal((await fetch(url.replace("ws", "http"))).status, 401);
    assert.ok(isAlive(slowPid));
    project.write({ "stop.open": "" });
    await until(() => !isAlive(pid));
    assert.ok(project.has("done"));
  });

  it("exits, with its workers, when its folder is deleted", async () => {
    await using project = new Project({ "counter.ts": COUNTER });
    await project.json("actor", "register", "counter.ts:Counter", "--name", "hits");
    rmSync(project.path(".troupe"), { recursive: true });
    await until(() => project.processes().length === 0);
    assert.deepEqual(await project.json("actor", "list"), []);
  });

  it("does not keep an idle program alive, and keeps a waiting one", async () => {
    await using project = new Project({ "counter.ts": COUNTER, "service.ts": service("v1") });
    const values = await project.run(`
      import { connect } from "troupe";
      const troupe = await connect();
      const counter = await troupe.actors.spawn("counter.ts:Counter");
      const api = await troupe.deployments.deploy("service.ts:Service");
      console.log(JSON.stringify([await counter.add(1), await api.version()]));`);
    assert.deepEqual(values, [1, "v1"]);
  });

  describe("when only editors have used it", () => {
    async function startForEditor(project: Project) {
      const args = [`${REPOSITORY}/dist/server.js`, project.root, project.path(".troupe")];
      const runtime = project.startNode(args, { env: { TROUPE_IDLE_STOP_S: "6" } });
      const { url, token } = JSON.parse(await project.untilWritten(".troupe/runtime.json"));
      const socket = new WebSocket(url, { headers: { authorization: `Bearer ${token}` } });
      await once(socket, "open");
      const ask = async (method: string, params: object) => {
        socket.send(JSON.stringify({ id: 1, method, params }));
        await once(socket, "message");
      };
      await ask("hello", { protocol: 1, role: "editor" });
      return { runtime, socket, ask };
    }

    it("stops after the last window has gone and the last job has ended", async () => {
      await using project = new Project({ "gate.ts": `${GATE}export default () => gate("job");` });
      const { runtime, socket, ask } = await startForEditor(project);
      const target = { file: project.path("gate.ts"), exportName: "default" };
      const jobs = [{ target, args: "CgA=", labels: [], surroundings: 0 }];
      await ask("jobs.submit", { jobs, surroundings: [{ cwd: project.root, env: {} }], options: {}, isArray: false });
      socket.close();

      // Another such runtime, left later and with no job, shows that the time is up.
      await using witness = new Project();
      const other = await startForEditor(witness);
      other.socket.close();
      await other.runtime.ended;
      assert.equal(runtime.child.exitCode, null);

      project.write({ "job.open": "" });
      assert.match((await runtime.ended).stderr, /last editor window has gone/);
      assert.equal((await project.json("job", "list"))[0].state, "DONE");
    });

    it("stays once the command line has used it", async () => {
      await using project = new Project();
      await using witness = new Project();
      const used = await startForEditor(project);
      await project.json("actor", "list");
      used.socket.close();
      const unused = await startForEditor(witness);
      unused.socket.close();
      await unused.runtime.ended;
      assert.equal((await project.json("status")).runtime.pid, used.runtime.child.pid);
    });
  });
});
