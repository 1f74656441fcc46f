import assert from "node:assert/strict";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { WebSocket, WebSocketServer } from "ws";
import { withToken } from "../../support/control-client";
import { Project } from "../../support/project";
import { COUNTER, service } from "../../support/sources";
import { until } from "../../support/wait";

const NEW_METHODS = ["actors.check", "actors.release", "actors.resetMember", "actors.restart", "pool.checkOptions"];
const NEW_FIELDS = "revision health impairment isOutdated isDeclared lastCrashAtMs failedAlarms failedBatches".split(
  " ",
);

/**
 * Has the project's runtime pass for one of the first release. Clients reach it through a relay on loopback, which knows
 * none of the later methods and leaves out the later fields.
 */
async function disguiseRuntime(project: Project) {
  const address = project.runtime;
  const headers = withToken(project);
  const relay = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  relay.on("connection", (client) => {
    const runtime = new WebSocket(address.url, { headers }).on("error", () => client.terminate());
    const opened = new Promise((resolve) => runtime.once("open", resolve));
    const deletions = new Set<number>();
    client.on("close", () => runtime.terminate());
    client.on("message", (data) => {
      const { id, method } = JSON.parse(String(data));
      if (method === "deployments.delete") deletions.add(id);
      if (!NEW_METHODS.includes(method)) void opened.then(() => runtime.send(String(data)));
      else client.send(JSON.stringify({ id, error: { name: "Error", message: "There is no request." } }));
    });
    runtime.on("message", (data) => {
      const message = JSON.parse(String(data), (key, value) => (NEW_FIELDS.includes(key) ? undefined : value));
      client.send(JSON.stringify(deletions.has(message.id) ? { id: message.id, result: null } : message));
    });
  });
  await once(relay, "listening");
  const url = `ws://127.0.0.1:${(relay.address() as AddressInfo).port}`;
  project.write({ ".troupe/runtime.json": JSON.stringify({ ...address, url }) });
  return relay;
}

describe("a runtime of the first release", () => {
  const files = {
    "counter.ts": COUNTER,
    "service.ts": service("v1"),
    "room.ts": "export class Room { state = { visits: 0 }; visit() { return ++this.state.visits; } }",
  };
  const mismatch = { code: "VERSION_MISMATCH", message: /earlier release.*troupe stop/ };
  let project: Project;
  let relay: WebSocketServer;
  before(async () => {
    project = new Project(files);
    await project.json("start");
    relay = await disguiseRuntime(project);
  });
  after(async () => {
    await project[Symbol.asyncDispose]();
    relay.close();
  });

  it("still inspects, kills and resets a member", async () => {
    const { actors } = await project.connect();
    const room = actors.family("room.ts:Room", { durable: true }).get("a");
    await room.visit();
    assert.deepEqual((await actors.inspect(room)).state, { visits: 1 });
    await actors.kill(room);
    assert.equal(await room.visit(), 2);
    await actors.reset(room);
    assert.equal(await room.visit(), 1);
  });

  it("has today's fields in its status, and a warning that keeps it from reading healthy", async () => {
    const troupe = await project.connect();
    await troupe.actors.spawn("counter.ts:Counter", { name: "hits" }).then((hits) => hits.pid());
    await troupe.batchers.create("rows", { batchSize: 1 });
    await troupe.deployments.deploy("service.ts:Service");
    const { health, runtime, actors, batchers, applications } = await troupe.status();
    assert.equal(health.state, "NEEDS_ATTENTION");
    assert.match(health.messages.join(), mismatch.message);
    const { deployments } = await troupe.deployments.status("Service");
    const parts = [
      runtime,
      ...actors,
      ...batchers,
      ...(await troupe.batchers.list()),
      ...applications[0]!.deployments,
      ...deployments,
    ];
    for (const { impairment, lastCrashAtMs } of parts) assert.deepEqual([impairment, lastCrashAtMs], [null, null]);
    assert.match((await project.cli("actor", "inspect", "hits")).stdout, /ALIVE/);

    const watch = project.startCli(["--json", "status", "--watch"]);
    await until(() => watch.output.stdout);
    await troupe.deployments.delete("Service");
    const pushed = await until(() => /^(.*"applications":\[\].*)\n/m.exec(watch.output.stdout));
    watch.child.kill();
    assert.equal(JSON.parse(pushed[1]!).health.state, "NEEDS_ATTENTION");
  });

  it("refuses what it cannot do, and says how to replace it", async () => {
    const troupe = await project.connect();
    const { actors, batchers, deployments } = troupe;
    await assert.rejects(actors.restart("hits"), mismatch);
    await assert.rejects(actors.spawn("counter.ts:Counter", { backoff: {} }), mismatch);
    await assert.rejects(
      troupe.data
        .from([1])
        .map("counter.ts:Counter", { rate: { perS: 1 } })
        .count(),
      mismatch,
    );
    await assert.rejects((await batchers.create("rows", { batchSize: 1 })).peek(), mismatch);
    await assert.rejects(batchers.create("rows", { batchSize: 1, maxDeliveries: 2 }), mismatch);
    await assert.rejects(deployments.deploy("service.ts:Service", { startTimeoutS: 5 }), mismatch);
  });

  it("fails a deploy whose actor cannot start, until that is mended", async () => {
    const declare = (target: string) =>
      project.write({ "troupe.json": JSON.stringify({ actors: { db: { target } } }) });
    declare("counter.ts:Broken");
    assert.match((await project.error("deploy")).message, /no database/);
    declare("counter.ts:Counter");
    await project.json("deploy");
  });
});
