import assert from "node:assert/strict";
import { deferred } from "../../../runtime/base/deferred";
import type { DeploymentOptions } from "../../../runtime/contracts/options/types";
import { Deployment } from "../../../runtime/server/deployments/deployment";
import { revisionOf } from "../../../runtime/server/deployments/revision";
import { applicationStatus } from "../../../runtime/server/deployments/transitions";
import { FakeRuntime, type FakeWorker, never } from "../../support/fake-workers";

function revision(bundle: string, options: DeploymentOptions = {}) {
  const code = { bundle, file: "model.ts", exportName: "Model" };
  return { ...revisionOf(code, "", options), startTimeMs: 0, deployerJobId: "test", given: options };
}

const broken = () => Promise.reject(new Error("no database"));

describe("a deployment in trouble", () => {
  let runtime: FakeRuntime;
  let deployment: Deployment;
  /** Each status that the deployment has announced, without repeats. */
  let statuses: string[];
  beforeEach(() => (runtime = new FakeRuntime()));

  async function deploy(options: DeploymentOptions = {}, { hasRun = false } = {}) {
    const target = revision("v1", options);
    const services = Object.assign(runtime, { outdatedCode: { isOutdated: (bundle: string) => bundle === "edited" } });
    statuses = [];
    deployment = new Deployment("app", { name: "Model", target, lastGood: hasRun ? target : undefined }, services, {
      changed() {
        if (statuses.at(-1) !== status()) statuses.push(status());
      },
      promoted() {},
      cutShort() {},
    });
    deployment.reconcile();
    await runtime.settle();
  }

  async function redeploy(bundle: string, options: DeploymentOptions = {}) {
    deployment.update(revision(bundle, options));
    await runtime.settle();
  }

  const advanceS = (seconds: number) => runtime.clock.advance(seconds * 1000);
  const summary = () => deployment.summary();
  const status = () => summary().status;
  const living = () => runtime.workers.filter(({ exit }) => !exit);
  const crashAfterS = (seconds: number) => (worker: FakeWorker) =>
    void runtime.clock.after(seconds * 1000, () => {
      worker.print("out of cheese\n");
      worker.die();
    });

  it("goes back to the good version when each of several new replicas crashes a second after its start", async () => {
    await deploy({ numReplicas: 2 });
    await advanceS(3);
    runtime.onCreate = async (worker) => {
      if ((worker.host as any).code.bundle !== "v2") return;
      await new Promise<void>((started) => runtime.clock.after(50, started));
      crashAfterS(1)(worker);
    };
    await redeploy("v2", { numReplicas: 2 });
    await advanceS(30);
    assert.deepEqual(
      [status(), summary().replicas.map(({ version }) => version), summary().restarts],
      ["DEPLOY_FAILED", ["v1", "v1"], 6],
    );
  });

  describe("whose replicas crash every four seconds", () => {
    async function assertStaysUnhealthy(forS = 120) {
      assert.equal(status(), "UNHEALTHY");
      statuses = [];
      await advanceS(forS);
      assert.deepEqual(statuses, ["UNHEALTHY"]);
    }

    it("is unhealthy also while all of them are up, says why, and goes on serving", async () => {
      runtime.onCreate = crashAfterS(4);
      await deploy({ numReplicas: 2 });
      await advanceS(13);
      const info = summary();
      assert.deepEqual(
        [info.restarts, info.lastCrashAtMs, info.impairment?.kind, deployment.routingTable().replicas.length],
        [6, runtime.clock.epochMs() - 1000, "CRASHING", 2],
      );
      assert.match(info.lastCrash, /exited with code 1/);
      assert.match(info.message, /^2 of 2 replicas running. It is in a crash loop[^]*out of cheese/);
      assert.equal(applicationStatus([info]).status, "UNHEALTHY");
      await assertStaysUnhealthy();
    });

    it("is so with one bad replica among good ones", async () => {
      await deploy({ numReplicas: 3 });
      runtime.onCreate = crashAfterS(4);
      runtime.latest.die();
      await advanceS(9);
      await assertStaysUnhealthy();
    });

    it("is so when each crash takes another of many replicas", async () => {
      await deploy({ numReplicas: 20 });
      runtime.clock.every(4000, () => living()[0]!.die());
      await advanceS(13);
      await assertStaysUnhealthy();
    });

    it("is so when they are replaced for failing their health checks", async () => {
      runtime.onHealthCheck = broken;
      await deploy({ healthCheckPeriodS: 1 });
      await advanceS(11);
      assert.deepEqual([summary().restarts, summary().lastCrash], [3, "no database"]);
      await assertStaysUnhealthy();
    });

    it("turns healthy by itself when the loop has ended, and keeps the count and the cause", async () => {
      runtime.onCreate = crashAfterS(4);
      await deploy();
      await advanceS(13);
      runtime.onCreate = () => {};
      await advanceS(16);
      const { restarts, impairment, message, lastCrash } = summary();
      assert.deepEqual([statuses.at(-1), restarts, impairment, message], ["HEALTHY", 4, null, ""]);
      assert.match(lastCrash, /out of cheese/);
    });

    it("stays so through a deploy of the same version, and starts afresh with a new one", async () => {
      runtime.onCreate = crashAfterS(4);
      await deploy();
      await advanceS(13);
      await redeploy("v1", { numReplicas: 2 });
      assert.deepEqual([status(), deployment.outcome], ["UNHEALTHY", "failed"]);
      runtime.onCreate = () => {};
      await redeploy("v2");
      assert.deepEqual([status(), summary().impairment], ["HEALTHY", null]);
    });
  });

  it("is in no loop after one fault that takes all replicas down", async () => {
    await deploy({ numReplicas: 5 });
    await advanceS(5);
    for (const worker of living()) worker.die();
    await runtime.settle();
    assert.deepEqual([status(), summary().restarts], ["HEALTHY", 5]);
  });

  it("does not wait for old crashes once it has been stable", async () => {
    runtime.onCreate = crashAfterS(0.1);
    await deploy({ autoscaling: { maxReplicas: 2, upscaleDelayS: 0, metricsIntervalS: 1, lookBackPeriodS: 1 } });
    await advanceS(30);
    runtime.onCreate = () => {};
    await advanceS(30);
    const before = runtime.workers.length;
    runtime.onCreate = (worker) => worker !== runtime.workers[before] || broken();
    deployment.traffic.setQueue(runtime, () => 10);
    await advanceS(10);
    assert.equal(runtime.startGapsMs[before], 0);
  });

  it("is impaired while some of its replicas cannot start", async () => {
    runtime.onCreate = (worker) => worker === runtime.workers[0] || broken();
    await deploy({ numReplicas: 2 });
    await advanceS(10);
    assert.match(summary().impairment!.message, /some of its replicas keep failing.*no database/);
    runtime.onCreate = () => {};
    await advanceS(5);
    assert.deepEqual([status(), summary().impairment], ["HEALTHY", null]);
  });

  describe("whose replica does not answer", () => {
    it("is unhealthy until it does, and keeps a deploy waiting", async () => {
      await deploy();
      runtime.latest.freeze();
      await advanceS(10);
      assert.deepEqual([statuses.at(-1), deployment.outcome], ["UNHEALTHY", undefined]);
      assert.match(summary().message, /Replica \S+ cannot serve: its process has not answered/);
      runtime.latest.thaw();
      await runtime.settle();
      assert.deepEqual([statuses.at(-1), summary().restarts], ["HEALTHY", 0]);
    });

    it("allows for the time that a longer healthCheckTimeoutS gives", async () => {
      await deploy({ healthCheckTimeoutS: 100 });
      runtime.latest.freeze();
      runtime.onHealthCheck = never;
      await advanceS(99);
      assert.equal(status(), "HEALTHY");
      await advanceS(13);
      assert.equal(statuses.at(-1), "UNHEALTHY");
    });

    it("does not keep a new version from becoming healthy", async () => {
      await deploy();
      runtime.latest.freeze();
      await advanceS(10);
      statuses = [];
      await redeploy("v2");
      assert.deepEqual(statuses, ["UPDATING", "HEALTHY"]);
    });
  });

  describe("whose version has run, recovers from a minute without its database", () => {
    async function assertRecovers() {
      await advanceS(60);
      assert.equal(deployment.outcome, "failed");
      runtime.onCreate = () => {};
      await advanceS(5);
      assert.equal(status(), "HEALTHY");
    }

    it("after a start of the runtime", async () => {
      runtime.onCreate = broken;
      await deploy({}, { hasRun: true });
      await assertRecovers();
    });

    it("also if it is deployed again meanwhile", async () => {
      await deploy();
      runtime.onCreate = broken;
      runtime.latest.die();
      await advanceS(5);
      await redeploy("v1");
      await assertRecovers();
    });
  });

  describe("whose start never ends", () => {
    it("fails the deploy at startTimeoutS, refuses requests, and turns healthy if the start does end", async () => {
      const start = deferred();
      runtime.onCreate = () => start.promise;
      await deploy();
      await advanceS(299);
      assert.deepEqual([deployment.outcome, summary().impairment?.kind], [undefined, "STUCK"]);
      await advanceS(1);
      assert.deepEqual([statuses.at(-1), summary().impairment?.kind], ["DEPLOY_FAILED", "STUCK"]);
      assert.match(deployment.routingTable().unavailable!.message, /is stuck: .*onStart.* within 300 s.*startTimeoutS/);
      start.resolve();
      await runtime.settle();
      assert.deepEqual([status(), runtime.workers.length], ["HEALTHY", 1]);
    });

    it("is not impaired within a startTimeoutS that was asked for", async () => {
      runtime.onCreate = never;
      await deploy({ startTimeoutS: 1000 });
      await advanceS(999);
      assert.deepEqual([status(), summary().impairment], ["UPDATING", null]);
    });

    it("does not count the wait for resources", async () => {
      await deploy({ gpus: 1, startTimeoutS: 5 });
      await advanceS(60);
      assert.equal(status(), "UPDATING");
    });

    it("gets a new replica when the same version is deployed again", async () => {
      runtime.onCreate = never;
      await deploy({ startTimeoutS: 5 });
      await advanceS(5);
      runtime.onCreate = () => {};
      await redeploy("v1", { startTimeoutS: 5 });
      assert.deepEqual([status(), living().length], ["HEALTHY", 1]);
    });

    it("replaces the replica if the version has run, with twice the time for each try", async () => {
      runtime.onCreate = () => runtime.workers.length > 2 || never();
      await deploy({ startTimeoutS: 5 }, { hasRun: true });
      await advanceS(20);
      assert.deepEqual(runtime.startGapsMs, [5000, 10_000]);
      assert.deepEqual(statuses, ["UPDATING", "DEPLOY_FAILED", "HEALTHY"]);
    });
  });

  it("says that gracefulShutdownTimeoutS has cut a replica short, until the next deploy", async () => {
    runtime.onStop = never;
    await deploy({ numReplicas: 2, gracefulShutdownTimeoutS: 3 });
    await redeploy("v1", { gracefulShutdownTimeoutS: 3 });
    await advanceS(3);
    for (const text of [summary().message, runtime.notes.join(), runtime.announcements.join()]) {
      assert.match(text, /was killed after gracefulShutdownTimeoutS \(3 s\)/);
    }
    assert.equal(status(), "HEALTHY");
    await redeploy("v1");
    assert.equal(summary().message, "");
  });

  it("is outdated when the source of its version has changed", async () => {
    await deploy();
    assert.equal(summary().isOutdated, false);
    await redeploy("edited");
    assert.equal(summary().isOutdated, true);
  });
});
