import assert from "node:assert/strict";
import type { DeploymentOptions } from "../../../runtime/contracts/options/types";
import { Deployment } from "../../../runtime/server/deployments/deployment";
import { differenceBetween, revisionOf } from "../../../runtime/server/deployments/revision";
import { applicationStatus } from "../../../runtime/server/deployments/transitions";
import { FakeRuntime, type FakeWorker, never } from "../../support/fake-workers";

/** The bundle's hash is the version. */
function revision(bundle: string, options: DeploymentOptions = {}) {
  const code = { bundle, file: "model.ts", exportName: "Model" };
  return { ...revisionOf(code, "", options), startTimeMs: 0, deployerJobId: "test", given: options };
}

function versionIn({ host }: FakeWorker) {
  return host?.role === "replica" ? host.code.bundle : undefined;
}

const broken = () => Promise.reject(new Error("broken"));

describe("a deployment", () => {
  let runtime: FakeRuntime;
  let deployment: Deployment;
  beforeEach(() => (runtime = new FakeRuntime()));

  async function deploy(options: DeploymentOptions = {}) {
    const record = { name: "Model", target: revision("v1", options) };
    const services = Object.assign(runtime, { outdatedCode: { isOutdated: () => false } });
    deployment = new Deployment("app", record, services, { changed() {}, promoted() {}, cutShort() {} });
    deployment.reconcile();
    await runtime.settle();
  }

  async function redeploy(bundle: string, options: DeploymentOptions = {}) {
    deployment.update(revision(bundle, options));
    await runtime.settle();
  }

  const advanceS = (seconds: number) => runtime.clock.advance(seconds * 1000);
  const status = () => deployment.summary().status;
  const replicas = () => deployment.summary().replicas.map(({ version, state }) => `${version} ${state}`);
  const startsOf = (version: string) => runtime.workers.filter((worker) => versionIn(worker) === version).length;

  describe("checks its replicas' health", () => {
    it("once a period, give or take a tenth", async () => {
      await deploy({ healthCheckPeriodS: 10 });
      await advanceS(100);
      const times = [runtime.latest.startedMs, ...runtime.latest.healthChecksMs];
      const gaps = times.slice(1).map((time, index) => time - times[index]!);
      assert.ok(gaps.length >= 9 && gaps.every((gap) => gap >= 9000 && gap <= 11_002), String(gaps));
    });

    it("at a shorter period within a second of being given one, without a restart", async () => {
      await deploy({ healthCheckPeriodS: 1000 });
      await advanceS(60);
      assert.equal(runtime.latest.healthChecksMs.length, 0);
      await redeploy("v1", { healthCheckPeriodS: 5 });
      await advanceS(1);
      assert.deepEqual([runtime.workers.length, runtime.latest.healthChecksMs.length], [1, 1]);
    });

    it("and replaces a replica only after three failures in a row", async () => {
      const passing = [3, 6];
      runtime.onHealthCheck = (worker) =>
        worker !== runtime.workers[0] || passing.includes(worker.healthChecksMs.length) || broken();
      await deploy({ healthCheckPeriodS: 1 });
      await advanceS(30);
      assert.deepEqual([runtime.workers[0]!.healthChecksMs.length, runtime.workers.length], [9, 2]);
      assert.equal(status(), "HEALTHY");
    });

    it("and counts a check as failed when its timeout has passed", async () => {
      runtime.onHealthCheck = never;
      await deploy({ healthCheckPeriodS: 1, healthCheckTimeoutS: 30 });
      await advanceS(70);
      const thirdCheckMs = runtime.latest.healthChecksMs[2]!;
      await runtime.clock.advance(thirdCheckMs + 29_999 - runtime.clock.monotonicMs());
      assert.equal(runtime.workers.length, 1);
      await runtime.clock.advance(1);
      assert.equal(runtime.workers.length, 2);
      assert.match(runtime.notes.join(), /is being replaced: a health check had no answer within 30 s/);
    });

    it("but leaves a replica alone while a debugger is attached", async () => {
      runtime.onHealthCheck = never;
      await deploy({ healthCheckPeriodS: 1, healthCheckTimeoutS: 1 });
      runtime.latest.print("Debugger attached.\n");
      await advanceS(60);
      assert.equal(runtime.workers.length, 1);
    });
  });

  describe("that is removed", () => {
    it("routes nothing more at once, and kills a replica that outstays gracefulShutdownTimeoutS", async () => {
      runtime.onStop = never;
      await deploy({ gracefulShutdownTimeoutS: 7 });
      deployment.remove();
      assert.deepEqual(deployment.routingTable().replicas, []);
      await runtime.clock.advance(6999);
      assert.deepEqual([replicas(), runtime.latest.exit], [["v1 STOPPING"], undefined]);
      await runtime.clock.advance(1);
      assert.deepEqual([replicas(), runtime.latest.exit?.signal], [[], "SIGKILL"]);
    });

    it("does not wait for that deadline if the replica is done sooner", async () => {
      await deploy({ gracefulShutdownTimeoutS: 7 });
      deployment.remove();
      await runtime.settle();
      assert.deepEqual([replicas(), runtime.latest.exit?.code], [[], 0]);
    });
  });

  describe("that a stop of the runtime has kept for its callers", () => {
    it("gets the rest of its grace period, and the time to clean up", async () => {
      runtime.onStop = never;
      await deploy({ gracefulShutdownTimeoutS: 60 });
      deployment.shutDown({ cutShort() {} }, 55_000);
      await runtime.clock.advance(14_999);
      assert.deepEqual(replicas(), ["v1 STOPPING"]);
      await runtime.clock.advance(1);
      assert.deepEqual(replicas(), []);
    });
  });

  describe("whose constructor throws", () => {
    function check(options: DeploymentOptions, tries: number) {
      it(`gives up after ${tries} tries with ${JSON.stringify(options)}`, async () => {
        runtime.onCreate = broken;
        await deploy(options);
        await advanceS(600);
        assert.deepEqual([status(), deployment.outcome, runtime.workers.length], ["DEPLOY_FAILED", "failed", tries]);
        assert.match(deployment.routingTable().unavailable!.message, new RegExp(`broken\nGave up after ${tries} tr`));
      });
    }
    check({ maxConstructorRetryCount: 1 }, 1);
    check({ maxConstructorRetryCount: 2 }, 2);
    check({ maxConstructorRetryCount: 100 }, 3);

    it("counts the failures of all replicas against maxConstructorRetryCount, and allows three for each", async () => {
      async function triesWith(options: DeploymentOptions) {
        runtime = new FakeRuntime();
        runtime.onCreate = broken;
        await deploy(options);
        await advanceS(600);
        return /Gave up after (\d+) tries/.exec(deployment.summary().message)?.[1];
      }
      assert.equal(await triesWith({ numReplicas: 4, maxConstructorRetryCount: 5 }), "5");
      assert.equal(await triesWith({ numReplicas: 4 }), "12");
      assert.equal(await triesWith({ numReplicas: 10 }), "20");
    });

    it("runs if the last try succeeds", async () => {
      runtime.onCreate = () => runtime.workers.length === 2 || broken();
      await deploy({ maxConstructorRetryCount: 2 });
      assert.deepEqual([status(), deployment.summary().message], ["HEALTHY", ""]);
    });

    it("tries again when the same version is deployed again", async () => {
      runtime.onCreate = broken;
      await deploy({ maxConstructorRetryCount: 1 });
      runtime.onCreate = () => {};
      await redeploy("v1", { maxConstructorRetryCount: 1 });
      assert.equal(status(), "HEALTHY");
    });

    it("never gives up a version that has run, and waits ever longer between tries", async () => {
      await deploy({ maxConstructorRetryCount: 1 });
      runtime.onCreate = broken;
      runtime.latest.die();
      await advanceS(12);
      assert.deepEqual(runtime.startGapsMs, [0, 0, 0, 100, 200, 400, 800, 1600, 3200, 5000]);
      assert.equal(status(), "UNHEALTHY");
      runtime.onCreate = () => {};
      await advanceS(5);
      assert.equal(status(), "HEALTHY");
    });
  });

  it("replaces a crashing replica with the delays of an actor, until a run is stable", async () => {
    await deploy();
    for (const aliveMs of [0, 0, 0, 100, 2200]) {
      await runtime.clock.advance(aliveMs);
      runtime.latest.die();
      await runtime.settle();
    }
    // The third and fourth crashes are followed by waits of 100 and 200 ms, and the fifth ends a run of 2 s.
    assert.deepEqual(runtime.startGapsMs, [0, 0, 100, 200, 2000]);
  });

  describe("with a last good version", () => {
    beforeEach(() => deploy());

    it("goes on serving that if the new version cannot start, and keeps it at strength", async () => {
      runtime.onCreate = (worker) => versionIn(worker) === "v1" || broken();
      await redeploy("v2");
      await advanceS(5);
      assert.deepEqual([status(), replicas(), startsOf("v1"), startsOf("v2")], ["DEPLOY_FAILED", ["v1 RUNNING"], 1, 3]);
      assert.match(deployment.summary().message, /The previous version goes on serving/);
      runtime.workers[0]!.die();
      await advanceS(5);
      assert.deepEqual([replicas(), startsOf("v1"), startsOf("v2")], [["v1 RUNNING"], 2, 3]);
    });

    it("brings that back if the new version dies within its first 2 s", async () => {
      runtime.onCreate = (worker) => versionIn(worker) === "v2" && runtime.clock.after(1999, () => worker.die());
      await redeploy("v2");
      assert.deepEqual([status(), replicas()], ["HEALTHY", ["v2 RUNNING"]]);
      await advanceS(60);
      assert.deepEqual([status(), replicas(), startsOf("v2")], ["DEPLOY_FAILED", ["v1 RUNNING"], 3]);
    });

    it("lets go of that once the new version has run for 2 s", async () => {
      const lastGood = () => deployment.record.lastGood?.replicaConfig.code.bundle;
      await redeploy("v2");
      await runtime.clock.advance(1999);
      assert.equal(lastGood(), "v1");
      await runtime.clock.advance(1);
      assert.equal(lastGood(), "v2");
      runtime.latest.die();
      await advanceS(5);
      assert.deepEqual([replicas(), startsOf("v1")], [["v2 RUNNING"], 1]);
    });

    it("refuses requests while that cannot start either, and brings it back once it can", async () => {
      runtime.onCreate = broken;
      await redeploy("v2");
      await advanceS(5);
      runtime.workers[0]!.die();
      await advanceS(60);
      assert.deepEqual(replicas(), []);
      assert.equal(deployment.routingTable().unavailable?.fields?.code, "DEPLOYMENT_UNAVAILABLE");
      runtime.onCreate = () => {};
      await advanceS(5);
      assert.deepEqual([replicas(), startsOf("v2")], [["v1 RUNNING"], 3]);
    });
  });

  it("scales up and down with its load, each after its delay", async () => {
    const timing = { upscaleDelayS: 5, downscaleDelayS: 20, metricsIntervalS: 0.1, lookBackPeriodS: 0.1 };
    await deploy({ autoscaling: { maxReplicas: 5, targetOngoingRequests: 2, ...timing } });
    const counts: number[] = [];
    for (const { queued, forS } of [
      { queued: 6, forS: 5 },
      { queued: 6, forS: 0.1 },
      { queued: 0, forS: 20 },
      { queued: 0, forS: 0.1 },
    ]) {
      deployment.traffic.setQueue(runtime, () => queued);
      await advanceS(forS);
      counts.push(replicas().length);
    }
    assert.deepEqual(counts, [1, 3, 3, 1]);
  });

  it("warns of a replica that has been starting for 30 s", async () => {
    runtime.onCreate = never;
    await deploy();
    await advanceS(30);
    assert.doesNotMatch(deployment.summary().message, /has been starting/);
    await advanceS(1);
    assert.match(deployment.summary().message, /has been starting for more than 30 s/);
  });

  it("does not warn of a slow start under a debugger, or of one that is within startTimeoutS", async () => {
    runtime.onCreate = never;
    await deploy();
    runtime.latest.print("Debugger attached.\n");
    await advanceS(40);
    assert.doesNotMatch(deployment.summary().message, /has been starting/);
    await deploy({ startTimeoutS: 100 });
    await advanceS(40);
    assert.doesNotMatch(deployment.summary().message, /has been starting/);
  });

  it("says apart from its message what a replica waits for", async () => {
    await deploy({ gpus: 1, numReplicas: 2 });
    const { message, waitReason } = deployment.summary();
    assert.match(message, /^0 of 2 replicas running. Waiting for 1 GPU to be free.\nSince/);
    assert.equal(waitReason, "Waiting for 1 GPU to be free.");
  });

  it("has a summary without the log's tail, as have its application, its error and its events", async () => {
    runtime.onCreate = (worker) => {
      worker.print("a secret\n");
      worker.die();
    };
    await deploy({ maxConstructorRetryCount: 1 });
    const info = deployment.summary();
    const summary = "A replica could not start: its process exited with code 1.";
    assert.ok(info.message.startsWith(`${summary} The end of its log:\na secret\nGave up after 1 try;`), info.message);
    assert.deepEqual(
      [info.summary, applicationStatus([info]).summary, deployment.routingTable().unavailable?.summary],
      [summary, `Deployment "Model" failed. ${summary}`, `Deployment "Model" has no replica. ${summary}`],
    );
    assert.equal(runtime.announcements.at(-1), `Deployment "Model" could not be started. ${summary}`);
  });
});

describe("a deployment's stored settings", () => {
  const stored = (options: DeploymentOptions) => JSON.parse(JSON.stringify(revision("v1", options)));
  const DEFAULTS = {
    numReplicas: 1,
    sticky: false,
    stripRoute: true,
    maxQueuedRequests: 10_000,
    healthCheckPeriodS: 10,
    healthCheckTimeoutS: 30,
    gracefulShutdownTimeoutS: 20,
    maxConstructorRetryCount: 20,
  };

  it("leave out names and whatever needs a new process", () => {
    const actorOptions = { env: { A: "1" }, envFile: "e", cluster: "c", cpus: 1, gpus: 2, memoryGb: 3 };
    const { deploymentConfig, replicaConfig } = stored({
      name: "n",
      application: "a",
      route: "/r",
      version: "1",
      ...actorOptions,
    });
    assert.deepEqual([deploymentConfig, replicaConfig.actorOptions], [DEFAULTS, actorOptions]);
    assert.deepEqual(stored({}).replicaConfig.actorOptions, {});
  });

  it('spell out what "auto" stands for', () => {
    const given = { userConfig: null, maxConcurrentQueries: 5 };
    assert.deepEqual(stored({ numReplicas: "auto", autoscaling: { maxReplicas: 7 }, ...given }).deploymentConfig, {
      ...DEFAULTS,
      ...given,
      autoscaling: { minReplicas: 1, maxReplicas: 7 },
    });
  });

  it("count as unchanged if they are older than an option that has a default", () => {
    const older = stored({});
    delete older.deploymentConfig.healthCheckPeriodS;
    assert.equal(differenceBetween(older, revision("v1")), "none");
    assert.equal(differenceBetween(older, revision("v1", { healthCheckPeriodS: 1 })), "config");
  });
});
