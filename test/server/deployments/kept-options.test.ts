import assert from "node:assert/strict";
import { Client } from "../../../runtime/sdk/tools/connection";
import { untilRunning, updateDeployment } from "../../../runtime/sdk/tools/deployments";
import { Project } from "../../support/project";

const source = (version: string) => `export class Api {
  constructor(private readonly size: unknown) {}
  reconfigure() {}
  fetch() { return ["${version}", typeof this.size, process.env.API_TOKEN]; }
}`;

const KEPT = { env: { API_TOKEN: "hunter2-token" }, cpus: 0, healthCheckPeriodS: 7, userConfig: { a: 1 } };
const AUTOSCALING = { minReplicas: 1, maxReplicas: 3 };
const NAMES = { application: "Api", deployment: "Api" };

describe("the options of a deployment", () => {
  it("outlast an update, a redeploy and a scale, and stay out of the status", async () => {
    await using project = new Project({ "api.ts": source("v1") });
    const troupe = await project.connect();
    await troupe.deployments.deploy("api.ts:Api", { ...KEPT, autoscaling: AUTOSCALING, route: "/a", args: [1n] });
    const client = Client.at(project.root, { role: "program" });
    const { control } = client;
    const given = async () => (await control.request("deployments.definition", { name: "Api" }))!.deployments[0].given;
    const answer = async () => (await fetch((await untilRunning(client, "Api")).url)).json();
    try {
      project.write({ "api.ts": source("v2") });
      await updateDeployment(client, NAMES, { target: "api.ts:Api", route: "/b", options: { maxQueuedRequests: 5 } });
      assert.deepEqual(await answer(), ["v2", "bigint", "hunter2-token"]);
      assert.deepEqual(await given(), { ...KEPT, autoscaling: AUTOSCALING, route: "/a", maxQueuedRequests: 5 });

      const options = { numReplicas: 1, maxQueuedRequests: undefined };
      await updateDeployment(client, NAMES, { target: "api.ts:Api", options });
      await control.request("deployments.scale", { ...NAMES, numReplicas: 2 });
      await control.request("deployments.redeploy", { name: "Api" });
      assert.deepEqual(await answer(), ["v2", "bigint", "hunter2-token"]);
      assert.deepEqual(await given(), { ...KEPT, route: "/a", numReplicas: 2 });
      const status = await control.request("status.get", {});
      assert.equal(status.applications[0]!.route, "/b");
      assert.doesNotMatch(JSON.stringify(status), /hunter2/);
    } finally {
      client.close();
    }
  });

  it("are named by the command line when its deploy drops them", async () => {
    await using project = new Project({ "api.ts": source("v1") });
    const troupe = await project.connect();
    const options = { env: KEPT.env, autoscaling: AUTOSCALING, gpus: 0, route: "/a", args: [1] };
    await troupe.deployments.deploy("api.ts:Api", options);
    const { stderr } = await project.cli("deploy", "api.ts:Api");
    assert.match(stderr, /drops the args, env, autoscaling and route that "Api" had/);
    assert.doesNotMatch(stderr, /hunter2/);
    assert.doesNotMatch((await project.cli("deploy", "api.ts:Api")).stderr, /drops/);
  });
});

describe("a deploy of troupe.json", () => {
  it("says that an unchanged version has kept the old code, and that an empty file declares nothing", async () => {
    const config = { applications: { api: { deployments: { Api: { target: "api.ts:Api", version: "1" } } } } };
    await using project = new Project({ "api.ts": source("v1"), "troupe.json": JSON.stringify(config) });
    await project.json("deploy");
    project.write({ "api.ts": source("v2") });
    assert.match((await project.cli("deploy")).stderr, /api runs code from before an edit/);
    project.write({ "troupe.json": "{}" });
    const { stdout, stderr } = await project.cli("deploy");
    assert.match(stdout, /^troupe.json declares nothing to run/);
    assert.match(stderr, /Deleted application "api"/);
  });
});
