import assert from "node:assert/strict";
import { mkdirSync, renameSync, rmdirSync } from "node:fs";
import type { Troupe } from "troupe";
import { greetedControl } from "../../support/control-client";
import { Project } from "../../support/project";
import { GATE, service } from "../../support/sources";
import { until } from "../../support/wait";

const SLOW_START = `${GATE}export class Service { onStart() { return gate("start"); } fetch() { return { version: "new" }; } }`;
/** A top level cannot await, so this one blocks. */
const SLOW_LOAD = `${GATE}
writeFileSync("load.reached", "x");
while (!existsSync("load.open")) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
${service("slow")}`;

const declared = (route: string, target = "service.ts:Service") => ({ route, deployments: { Service: { target } } });

describe("a command on applications", () => {
  let project: Project;
  let troupe: Troupe;
  beforeEach(async () => {
    project = new Project({ "service.ts": service("v1") });
    troupe = await project.connect();
  });
  afterEach(() => project[Symbol.asyncDispose]());

  const applications = async () => (await troupe.status()).applications;
  const names = async () => (await applications()).map(({ name }) => name);
  const versionAt = async (url: string) => (await (await fetch(url)).json()).version;
  const declare = (config: object) => project.write({ "troupe.json": JSON.stringify(config) });

  it("changes nothing, not even the front door, if the store refuses it", async () => {
    declare({ applications: { kept: declared("/kept"), dropped: declared("/dropped") } });
    await project.json("deploy");
    const facts = async () =>
      (await applications()).map(({ url, status, deployments }) => [url, status, deployments[0]!.replicas]);
    const before = await facts();

    // A file cannot be renamed over a folder.
    const stateFile = project.path(".troupe/state.json");
    renameSync(stateFile, `${stateFile}.aside`);
    mkdirSync(stateFile);
    project.write({ "service.ts": service("v2") });
    declare({ applications: { kept: declared("/kept"), added: declared("/added") }, http: { host: "127.0.0.2" } });
    using control = await greetedControl(project);
    const target = { file: project.path("service.ts"), exportName: "Service" };
    const commands = {
      "config.apply": {},
      "deployments.deploy": { target, args: "", options: { name: "kept" } },
      "deployments.redeploy": { name: "kept" },
      "deployments.scale": { application: "kept", deployment: "Service", numReplicas: 2 },
      "deployments.delete": { name: "kept" },
    };
    for (const [method, params] of Object.entries(commands)) {
      assert.equal((await control.ask(method, params)).error?.fields.code, "STORAGE_FAILED", method);
      assert.deepEqual(await facts(), before, method);
    }
    assert.equal(await versionAt(await troupe.deployments.url("kept")), "v1");
    rmdirSync(stateFile);
    renameSync(`${stateFile}.aside`, stateFile);
  });

  it("completes a rename after its caller has left and the runtime has been killed", async () => {
    declare({ applications: { old: declared("/app"), dropped: declared("/dropped") } });
    await project.json("deploy");
    project.write({ "new.ts": SLOW_START });
    declare({ applications: { renamed: declared("/app", "new.ts:Service") } });
    const deploy = project.startCli(["deploy"]);
    await until(() => project.has("start.reached"));
    deploy.child.kill("SIGKILL");
    await project.killRuntime();

    await project.json("start");
    assert.deepEqual(await names(), ["old", "renamed"]);
    const url = await troupe.deployments.url("old");
    assert.equal(await versionAt(url), "v1");
    project.write({ "start.open": "" });
    await until(async () => (await names()).join() === "renamed");
    assert.equal(await versionAt(url), "new");
  });

  it("is not held up by a redeploy whose code never finishes loading, which then undoes nothing", async () => {
    await troupe.deployments.deploy("service.ts:Service");
    project.write({ "service.ts": SLOW_LOAD, "mended.ts": service("mended") });
    using control = await greetedControl(project);
    const redeployed = control.ask("deployments.redeploy", { name: "Service" });
    await until(() => project.has("load.reached"));
    const mended = await troupe.deployments.deploy("mended.ts:Service");
    project.write({ "load.open": "" });
    assert.equal((await redeployed).error, undefined);
    assert.match((await applications())[0]!.deployments[0]!.target, /^mended/);
    assert.equal(await mended.version(), "mended");
  });

  it("does not run after its caller has gone", async () => {
    project.write({ "slow.ts": SLOW_LOAD });
    const deploy = project.startCli(["deploy", "slow.ts:Service", "--name", "abandoned"]);
    await until(() => project.has("load.reached"));
    deploy.child.kill("SIGKILL");
    await deploy.ended;
    // An answer on another connection shows that the runtime has seen this one close.
    await names();
    project.write({ "load.open": "" });
    await troupe.deployments.deploy("slow.ts:Service", { name: "wanted" });
    assert.deepEqual(await names(), ["wanted"]);
  });

  it("fails a deploy whose first health check never ends, and deletes what is stuck in its start", async () => {
    project.write({ "stuck.ts": "export class Stuck { checkHealth() { return new Promise(() => {}); } }" });
    await assert.rejects(
      troupe.deployments.deploy("stuck.ts:Stuck", { healthCheckTimeoutS: 0.1, maxConstructorRetryCount: 1 }),
      { code: "DEPLOY_FAILED", message: /its first health check had no answer within 0.1 s/ },
    );
    project.write({ "slow.ts": SLOW_START });
    await assert.rejects(troupe.deployments.deploy("slow.ts:Service", { startTimeoutS: 0.1 }), /is stuck/);
    await Promise.all([troupe.deployments.delete("Stuck"), troupe.deployments.delete("Service")]);
    assert.deepEqual(await names(), []);
  });

  it("says which requests a deletion or a stop of the runtime has cut off", async () => {
    project.write({ "hang.ts": `${GATE}export const hang = () => gate("request");` });
    async function hangingRequest() {
      const handle = await troupe.deployments.deploy("hang.ts:hang", { gracefulShutdownTimeoutS: 0.1 });
      fetch(await troupe.deployments.url(handle)).catch(() => {});
      await until(async () => (await applications())[0]!.deployments[0]!.metrics.ongoing === 1);
    }
    await hangingRequest();
    const { stderr } = await project.cli("undeploy", "hang");
    assert.match(stderr, /killed after gracefulShutdownTimeoutS \(0.1 s\), which cut off 1 request/);
    await hangingRequest();
    const { warnings } = await project.json("stop");
    assert.match(warnings.join(), /gracefulShutdownTimeoutS \(0.1 s\), which cut off 1 request/);
  });
});
