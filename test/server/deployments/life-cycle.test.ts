import assert from "node:assert/strict";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { type Troupe, withOptions } from "troupe";
import { StatusOverview } from "troupe/serve";
import { WebSocket } from "ws";
import { outlastHealthChecks } from "../../support/health-checks";
import { isAlive } from "../../support/processes";
import { Project } from "../../support/project";
import { GATE } from "../../support/sources";
import { failureOf, until } from "../../support/wait";

const MODEL = `import { connect } from "troupe";
import { batched } from "troupe/serve";
${GATE}
export class Model {
  configs: unknown[] = [];
  checks = 0;
  active = 0;
  most = 0;
  reconfigure(config: any) { if (config.bad) throw new Error("bad config"); this.configs.push(config); }
  checkHealth() { this.checks++; if (existsSync("sick-" + process.pid)) throw new Error("lost the database"); }
  about() { return { pid: process.pid, configs: this.configs, checks: this.checks, most: this.most }; }
  async wait(name: string) { this.most = Math.max(this.most, ++this.active); await gate(name); this.active--; return process.pid; }
  spin() { for (;;); }
  pause() { debugger; return this.checks; }
  fetch() { return "ok"; }
}
export class Batching {
  sizes = batched((items: number[]) => items.map(() => items.length), { maxBatchSize: 150, batchWaitTimeoutS: 1000 });
}
export class Front { async fetch() { await gate("front"); return (await this.ask()).pid; } async ask() { return (await (await connect()).deployments.get("model")).about(); } }`;

describe("a deployment's life cycle", () => {
  let project: Project;
  let troupe: Troupe;
  beforeEach(async () => {
    project = new Project({ "model.ts": MODEL });
    troupe = await project.connect();
  });
  afterEach(() => project[Symbol.asyncDispose]());

  const deploy = (options = {}, name = "Model") => troupe.deployments.deploy(`model.ts:${name}`, options);
  const summary = async (name = "Model") => (await troupe.deployments.status(name)).deployments[0]!;
  const pids = async () => (await summary()).replicas.map(({ pid }) => pid!);
  const replaced = (pid: number) =>
    until(async () => (await summary()).status === "HEALTHY" && !(await pids()).includes(pid));

  it("replaces a replica that fails three health checks, and its log says why", async () => {
    const { pid } = await (await deploy({ healthCheckPeriodS: 0.02 })).about();
    project.write({ [`sick-${pid}`]: "" });
    await replaced(pid);
    assert.match(
      (await project.cli("logs", "Model")).stdout,
      /being replaced: checkHealth threw Error: lost the database/,
    );
  });

  it("keeps a replica that is full, and replaces one that blocks its event loop for good", async () => {
    const model = await deploy({
      healthCheckPeriodS: 0.02,
      healthCheckTimeoutS: 2,
      gracefulShutdownTimeoutS: 0.1,
      maxConcurrentQueries: 1,
    });
    const held = model.wait("full");
    await until(async () => /alive, but full/.test((await summary()).message));
    project.write({ "full.open": "" });
    const pid = await held;
    const spinning = failureOf(model.spin());
    const next = model.about();
    await replaced(pid);
    assert.deepEqual([(await spinning).code, (await next).pid, isAlive(pid)], ["ACTOR_DIED", (await pids())[0], false]);
  });

  it("leaves a replica alone while it is paused in a debugger", async () => {
    const options = { healthCheckPeriodS: 0.02, healthCheckTimeoutS: 0.2, gracefulShutdownTimeoutS: 0.1 };
    const calm = { healthCheckPeriodS: 1000, env: { NODE_OPTIONS: "--inspect=127.0.0.1:0" } };
    const model = await deploy(calm);
    const [pid] = await pids();
    const socket = new WebSocket(
      await until(async () => /ws:\S+/.exec((await project.cli("logs", "Model")).stdout)?.[0]),
    );
    const messages: any[] = [];
    socket.on("message", (data) => messages.push(JSON.parse(String(data))));
    await once(socket, "open");
    socket.send(JSON.stringify({ id: 1, method: "Debugger.enable" }));
    await until(() => messages.some(({ id }) => id === 1));
    await until(async () => (await project.cli("logs", "Model")).stdout.includes("Debugger attached"));
    await deploy({ ...calm, ...options });
    // One check is part of the start. A second shows that the short period is in force.
    await until(async () => (await model.about()).checks > 1);

    const checksBeforePause = model.pause();
    await until(() => messages.some(({ method }) => method === "Debugger.paused"));
    await outlastHealthChecks(project, options.healthCheckTimeoutS);
    assert.deepEqual(await pids(), [pid]);
    await deploy(calm);
    socket.close();

    // The checks that were sent during the pause run after it. A fourth is sent only once three have timed out.
    const before = await checksBeforePause;
    await until(async () => (await model.about()).checks >= before + 4);
    assert.equal((await model.about()).pid, pid);
  });

  it("reconfigures in place, only on a real change, and keeps the last good config if that throws", async () => {
    const model = await deploy({ userConfig: { a: 1, b: 2 } });
    const { pid } = await model.about();
    await deploy({ userConfig: { b: 2, a: 1 }, maxConcurrentQueries: 5, healthCheckPeriodS: 3 });
    await deploy({ userConfig: { a: 2 }, maxConcurrentQueries: 5 });
    const about = await model.about();
    assert.deepEqual([about.pid, about.configs], [pid, [{ a: 1, b: 2 }, { a: 2 }]]);
    await assert.rejects(deploy({ userConfig: { blocked: new Set(["a"]) } }), /"blocked" cannot be a Set/);
    await assert.rejects(deploy({ userConfig: { bad: true } }), /reconfigure threw Error: bad config/);
    assert.deepEqual((await model.about()).configs, [{ a: 2 }]);
    await assert.rejects(deploy({ userConfig: 1 }, "Front"), /no reconfigure\(config\) method/);
  });

  it("keeps its replicas under an unchanged version, and its start time always", async () => {
    await deploy({ version: "1" });
    const before = await summary();
    project.write({ "model.ts": `${MODEL}\nexport const edited = true;` });
    await deploy({ version: "1" });
    assert.deepEqual((await summary()).replicas, before.replicas);
    await deploy({ version: "2" });
    const after = await summary();
    assert.deepEqual(
      [after.replicas[0]!.version, after.startTimeMs, after.statusTrigger],
      ["2", before.startTimeMs, "CONFIG_UPDATE_COMPLETED"],
    );
  });

  it("holds its limit across callers, and a request that was not started outlives the replica", async () => {
    const model = await deploy({ maxConcurrentQueries: 1 });
    const first = failureOf(model.wait("first"));
    const pid = Number(await project.untilWritten("first.reached"));
    await until(async () => (await summary()).metrics.queued === 0);
    const overHttp = fetch(await troupe.deployments.url(model));
    await until(async () => (await summary()).metrics.queued === 1);
    process.kill(pid, "SIGKILL");
    assert.deepEqual([(await first).code, await (await overHttp).text()], ["ACTOR_DIED", "ok"]);

    const second = model.wait("second");
    await until(() => project.has("second.reached"));
    await until(async () => (await summary()).metrics.queued === 0);
    const waiting = fetch(await troupe.deployments.url(model));
    await until(async () => (await summary()).metrics.queued === 1);
    project.write({ "second.open": "" });
    await second;
    assert.equal((await waiting).status, 200);
  });

  it("scales up with the load, down to zero without it, and back on the first request", async () => {
    const times = { upscaleDelayS: 0, downscaleDelayS: 0.2, metricsIntervalS: 0.2, lookBackPeriodS: 0.4 };
    const model = await deploy({ maxConcurrentQueries: 2, autoscaling: { minReplicas: 0, maxReplicas: 3, ...times } });
    assert.deepEqual(await pids(), []);
    const calls = Promise.all(Array.from({ length: 8 }, () => model.wait("load")));
    await until(async () => (await summary()).replicas.filter(({ state }) => state === "RUNNING").length === 3);
    assert.equal((await troupe.deployments.status(model)).status, "RUNNING");
    project.write({ "load.open": "" });
    assert.equal(new Set(await calls).size, 3);
    await until(async () => (await summary()).statusTrigger === "DOWNSCALE_COMPLETED" && (await pids()).length === 0);
    assert.equal(await (await fetch(await troupe.deployments.url(model))).text(), "ok");
  });

  it("wakes from zero with the version that was deployed, or with the last good one if that fails", async () => {
    const autoscaling = { minReplicas: 0, downscaleDelayS: 0.2, metricsIntervalS: 0.2, lookBackPeriodS: 0.2 };
    const ask = async (version: string, start = "") => {
      project.write({ "v.ts": `export class V { onStart() { ${start} } get() { return "${version}"; } }` });
      const handle = await troupe.deployments.deploy("v.ts:V", { autoscaling });
      const answers: string[] = [];
      while (answers.length < 2) {
        answers.push(await handle.get());
        await until(async () => (await summary("V")).replicas.length === 0);
      }
      return answers;
    };
    assert.deepEqual(await ask("v1"), ["v1", "v1"]);
    assert.deepEqual(await ask("v2", "return new Promise((resolve) => setTimeout(resolve, 200));"), ["v2", "v2"]);
    assert.match((await ask("v3", 'throw new Error("no");')).join(), /^v2,v2$/);
    // A start that is cut short by scaling down is no failure, so giving up may take further wakes.
    const handle = await troupe.deployments.get("V");
    const answers = new Set<unknown>();
    await until(async () => {
      answers.add(await handle.get!());
      return (await summary("V")).statusTrigger === "REPLICA_STARTUP_FAILED";
    });
    assert.deepEqual(answers, new Set(["v2"]));
  });

  for (const ending of [["undeploy", "shop"], ["stop"]]) {
    it(`finishes a request that needs a second deployment, on ${ending[0]}`, async () => {
      const url = await troupe.deployments.url(await deploy({ application: "shop", name: "front" }, "Front"));
      const { pid } = await (await deploy({ application: "shop", name: "model" })).about();
      const request = fetch(url);
      await until(() => project.has("front.reached"));
      const ended = project.json(...ending);
      if (ending[0] === "stop") await until(() => project.read(".troupe/logs/runtime.log").includes("Stopping"));
      else await until(async () => (await troupe.deployments.status("shop")).status === "DELETING");
      project.write({ "front.open": "" });
      assert.equal(await (await request).json(), pid);
      await ended;
    });
  }

  it("takes a new secret when it is deployed again", async () => {
    project.write({ "s.ts": "export class S { get() { return process.env.KEY; } }", ".env": "KEY=old" });
    await troupe.deployments.deploy("s.ts:S");
    project.write({ ".env": "KEY=new" });
    assert.equal(await (await troupe.deployments.deploy("s.ts:S")).get(), "new");
  });

  it("lets batches fill by default, warns of a limit that prevents it, and leaves cancelled calls out", async () => {
    const model = await deploy({}, "Batching");
    const controller = new AbortController();
    const cancelled = failureOf(withOptions(model, { signal: controller.signal }).sizes(0));
    await until(async () => (await summary("Batching")).metrics.ongoing === 1);
    controller.abort();
    await cancelled;
    const sizes = await Promise.all(Array.from({ length: 149 }, () => model.sizes(1)));
    assert.deepEqual(new Set(sizes), new Set([149]));
    await until(async () => (await summary("Batching")).metrics.batchSizes[149] === 1);
    await deploy({ maxConcurrentQueries: 10 }, "Batching");
    assert.match(
      (await summary("Batching")).message,
      /can never all fill: maxConcurrentQueries is 10, and they need 150/,
    );
  });

  it("lets the deployments of one application call each other, and shows them in one overview", async () => {
    await deploy({ application: "other", name: "model" });
    const front = await deploy({ application: "shop", name: "front" }, "Front");
    const model = await deploy({ application: "shop", name: "model" });
    const { pid } = await model.about();
    assert.equal((await front.ask()).pid, pid);

    const overview = await troupe.deployments.status("shop");
    assert.ok(StatusOverview.fromProto(overview.toProto()).equals(overview));
    assert.deepEqual(
      [overview.appStatus.status, overview.getDeploymentStatus("model")?.status],
      ["RUNNING", "HEALTHY"],
    );
    const replica = await troupe.actors.get(`SERVE_REPLICA::${overview.deployments[1]!.replicas[0]!.tag}`, {
      namespace: "serve",
    });
    assert.equal((await replica.about()).pid, pid);
  });

  it("fails no request under load through an update, a scale-down, a save that does not compile and a constructor that throws", async () => {
    const source = (version: string, start = "") => `${GATE}
      export class Slow {
        constructor() { ${start} }
        onStart() { return gate("load"); }
        async fetch() { await new Promise((resolve) => setTimeout(resolve, 2)); return "${version}"; }
      }`;
    const config = (numReplicas: number) =>
      JSON.stringify({ applications: { slow: { deployments: { Slow: { target: "slow.ts:Slow", numReplicas } } } } });
    project.write({ "slow.ts": source("v1"), "troupe.json": config(3), "load.open": "" });
    const watch = project.startCli(["deploy", "--watch"]);
    const url = await until(() => /http:\S+/.exec(watch.output.stdout)?.[0]);
    const seen = { last: "", failures: [] as string[], isOver: false };
    const load = async () => {
      for (let sent = 0; !seen.isOver && sent < 100_000; sent++) {
        const response = await fetch(url);
        seen.last = await response.text();
        if (!response.ok) seen.failures.push(seen.last);
      }
    };
    const loads = Promise.all([load(), load(), load(), load()]);
    const becomes = (status: string, replicas: number) =>
      until(async () => {
        const now = await summary("slow");
        return now.status === status && now.replicas.length === replicas && now;
      });
    try {
      rmSync(project.path("load.open"));
      project.write({ "slow.ts": source("v2") });
      assert.match((await becomes("UPDATING", 4)).message, /^3 replicas serving, 0 of 3 updated.\nSince \d{4}-/);
      project.write({ "load.open": "" });
      await becomes("HEALTHY", 3);
      project.write({ "troupe.json": config(1) });
      await becomes("HEALTHY", 1);
      project.write({ "slow.ts": "export class Slow {" });
      await until(() => watch.output.stderr.includes("slow.ts:1:20"));
      await becomes("HEALTHY", 1);
      project.write({ "slow.ts": source("v3", 'throw new Error("typo");') });
      await until(async () => /typo[^]*Gave up/.test((await summary("slow")).message));
      assert.equal(await (await fetch(url)).text(), "v2");
      project.write({ "slow.ts": source("v4") });
      await until(() => seen.last === "v4");
      assert.equal((await becomes("HEALTHY", 1)).message, "");
    } finally {
      seen.isOver = true;
      watch.child.kill();
      await loads;
    }
    assert.deepEqual(seen.failures, []);
  });
});
