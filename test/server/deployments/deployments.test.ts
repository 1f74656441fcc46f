import assert from "node:assert/strict";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:net";
import { BackPressureError, DeploymentUnavailableError } from "troupe";
import { isAlive } from "../../support/processes";
import { Project } from "../../support/project";
import { COUNTER, GATE, service } from "../../support/sources";
import { failureOf, until } from "../../support/wait";

const HANDLERS = `${GATE}
export class Handlers {
  async fetch(request: Request) {
    switch (new URL(request.url).pathname) {
      case "/text": return "héllo";
      case "/nothing": return;
      case "/throw": throw new Error("handler broke");
      case "/slow": await gate("slow"); return "finished";
      default: return new Response(await request.arrayBuffer(), {
        status: 201,
        headers: [["set-cookie", "a=1"], ["set-cookie", "b=2"], ["x-saw", request.method + " " + request.headers.get("x-test")]],
      });
    }
  }
  wait() { return gate("slow"); }
  onStop() { writeFileSync("stopped", ""); }
}
export const plain = (request: Request) => request.url + " under " + request.headers.get("x-forwarded-prefix");
export default { fetch: () => "an object" };`;

const get = async (url: string) => (await fetch(url)).json();
const pidsOf = ({ deployments }) => deployments[0].replicas.map(({ pid }) => pid);

describe("deployments", () => {
  it("spread requests over their replicas, and replace one that is killed", async () => {
    await using project = new Project({ "service.ts": service("v1") });
    const troupe = await project.connect();
    const api = await troupe.deployments.deploy("service.ts:Service", { numReplicas: 2 });
    const url = await troupe.deployments.url(api);
    const [victim, survivor] = pidsOf(await troupe.deployments.status(api));
    const answering = async (count: number) => {
      const seen = new Set();
      await until(async () => seen.add((await get(url)).pid).size === count);
      return seen;
    };
    assert.deepEqual(await answering(2), new Set([victim, survivor]));

    process.kill(victim, "SIGKILL");
    const healed = await until(async () => {
      const now = await troupe.deployments.status(api);
      return now.status === "RUNNING" && !pidsOf(now).includes(victim) && now;
    });
    assert.ok(pidsOf(healed).includes(survivor));
    assert.deepEqual(await answering(2), new Set(pidsOf(healed)));
    assert.equal(await api.version(), "v1");
  });

  it("say that they are unhealthy, and why, until the replacement runs; requests wait for it", async () => {
    await using project = new Project({
      "a.ts": `${GATE}export class A { onStart() { return gate("start"); } fetch() { return 1; } }`,
      "start.open": "",
    });
    const troupe = await project.connect();
    const api = await troupe.deployments.deploy("a.ts:A");
    rmSync(project.path("start.open"));
    process.kill(pidsOf(await troupe.deployments.status(api))[0], "SIGKILL");
    await until(async () => (await troupe.deployments.status(api)).status === "UNHEALTHY");

    const { message, url } = await troupe.deployments.status(api);
    assert.match(message, /"A" is unhealthy.*died and is being replaced: its process was killed by SIGKILL/);
    const waiting = get(url);
    project.write({ "start.open": "" });
    assert.equal(await waiting, 1);
  });

  it("answer HTTP with responses, text, JSON and errors, under the longest matching route", async () => {
    await using project = new Project({ "handlers.ts": HANDLERS });
    const troupe = await project.connect();
    const url = await troupe.deployments.url(
      await troupe.deployments.deploy("handlers.ts:Handlers", { route: "/api" }),
    );
    await troupe.deployments.deploy("handlers.ts:plain", { route: "/api/v 2" });
    const { origin } = new URL(url);
    const text = async (path: string) => {
      const response = await fetch(origin + path);
      return `${response.status} ${(await response.text()).trim()}`;
    };

    const body = Uint8Array.from({ length: 300_000 }, (_, index) => index);
    const echoed = await fetch(url, { method: "PUT", body, headers: { "x-test": "yes" } });
    assert.deepEqual(
      [echoed.status, echoed.headers.get("x-saw"), echoed.headers.getSetCookie()],
      [201, "PUT yes", ["a=1", "b=2"]],
    );
    assert.deepEqual(new Uint8Array(await echoed.arrayBuffer()), body);
    assert.equal(await text("/api/text"), "200 héllo");
    assert.equal(await text("/api/nothing"), "204 ");
    assert.equal(await text("/api/throw"), "500 handler broke");
    assert.equal(await text("/api/v%202/x?q=1"), `200 ${origin}/x?q=1 under /api/v%202`);
    assert.match(await text("/apix"), /^404 .*\/api/);
    await until(async () => /handler broke\n.*handlers\.ts:\d+/.test((await project.cli("logs", "Handlers")).stdout));

    await troupe.deployments.deploy("handlers.ts", { route: "/" });
    assert.equal(await text("/apix"), "200 an object");
  });

  it("keep their replicas when nothing or only the count has changed, and replace them for new code", async () => {
    await using project = new Project({ "service.ts": service("v1") });
    const deploy = async (replicas: string) =>
      (await project.json("deploy", "service.ts:Service", "--replicas", replicas)).applications[0];
    const [first] = pidsOf(await deploy("1"));
    assert.deepEqual(pidsOf(await deploy("1")), [first]);
    assert.deepEqual(pidsOf(await deploy("3")).slice(0, 1), [first]);
    assert.deepEqual(pidsOf(await deploy("1")), [first]);
    project.write({ "service.ts": service("v2") });
    assert.equal((await get((await deploy("1")).url)).version, "v2");
    assert.equal(isAlive(first), false);
  });

  it("fail no request while they are updated", async () => {
    await using project = new Project({ "service.ts": service("v1") });
    const troupe = await project.connect();
    const api = await troupe.deployments.deploy("service.ts:Service", { numReplicas: 2 });
    const url = await troupe.deployments.url(api);
    let isUpdated = false;
    const load = async (request: () => Promise<unknown>) => {
      for (let sent = 0; !isUpdated && sent < 1_000_000; sent++) await request();
    };
    const loads = Promise.all([load(() => api.version()), load(async () => assert.ok((await get(url)).version))]);
    project.write({ "service.ts": service("v2") });
    await troupe.deployments.deploy("service.ts:Service", { numReplicas: 2 }).finally(() => (isUpdated = true));
    await loads;
    assert.equal(await api.version(), "v2");
  });

  it("go on serving the last good version when a new one cannot start, also after a restart", async () => {
    await using project = new Project({ "service.ts": service("v1"), "counter.ts": COUNTER });
    const [good] = (await project.json("deploy", "service.ts:Service", "--replicas", "2")).applications;
    const error = await project.error("deploy", "counter.ts:Broken", "--name", "Service", "--route", "/other");
    assert.equal(error.code, "DEPLOY_FAILED");
    assert.match(error.message, /no database \(counter\.ts:12:25\)[^]*previous version goes on serving/);
    const [failed] = (await project.json("status")).applications;
    assert.deepEqual([failed.status, failed.url, pidsOf(failed)], ["DEPLOY_FAILED", good.url, pidsOf(good)]);

    await project.killRuntime();
    await project.json("start");
    assert.equal((await get(good.url)).version, "v1");
    await until(async () => (await project.json("status")).applications[0].status === "DEPLOY_FAILED");
  });

  it("go back to the last good version when a new one dies just after its start", async () => {
    await using project = new Project({ "service.ts": service("v1") });
    const [{ url }] = (await project.json("deploy", "service.ts:Service")).applications;
    project.write({
      "service.ts": "export class Service { constructor() { setTimeout(() => { throw new Error('late'); }, 30); } }",
    });
    await project.cli("deploy", "service.ts:Service");
    await until(async () => /late[^]*Gave up/.test((await project.json("status")).applications[0].message));
    assert.equal((await get(url)).version, "v1");
  });

  it("do not keep a deploy waiting when only some replicas can start", async () => {
    await using project = new Project({
      "one.ts": 'export class One { constructor() { require("fs").mkdirSync("exclusive"); } }',
    });
    assert.match(
      (await project.error("deploy", "one.ts:One", "--replicas", "2")).message,
      /1 of 2 replicas running.*EEXIST/,
    );
  });

  it("refuse requests at once when they have given up starting", async () => {
    await using project = new Project({ "counter.ts": COUNTER });
    const troupe = await project.connect();
    await assert.rejects(troupe.deployments.deploy("counter.ts:Broken"), { code: "DEPLOY_FAILED" });
    await assert.rejects((await troupe.deployments.get("Broken")).fetch(), DeploymentUnavailableError);
    assert.equal((await fetch(await troupe.deployments.url("Broken"))).status, 503);
  });

  it("refuse a request that finds the queue full", async () => {
    await using project = new Project({ "handlers.ts": HANDLERS });
    const troupe = await project.connect();
    const api = await troupe.deployments.deploy("handlers.ts:Handlers", {
      maxConcurrentQueries: 1,
      maxQueuedRequests: 1,
    });
    const running = api.wait();
    await until(() => project.has("slow.reached"));
    const queued = api.wait();
    assert.ok((await failureOf(api.wait())) instanceof BackPressureError);
    project.write({ "slow.open": "" });
    await Promise.all([running, queued]);
  });

  it("finish their requests and clean up when they are deleted", async () => {
    await using project = new Project({ "handlers.ts": HANDLERS });
    const troupe = await project.connect();
    const api = await troupe.deployments.deploy("handlers.ts:Handlers");
    const url = await troupe.deployments.url(api);
    const slow = fetch(`${url}/slow`);
    await until(() => project.has("slow.reached"));
    const deleted = troupe.deployments.delete(api);
    await until(async () => (await troupe.deployments.status(api)).status === "DELETING");
    assert.equal((await fetch(url)).status, 404);

    project.write({ "slow.open": "" });
    assert.equal(await (await slow).text(), "finished");
    await deleted;
    assert.deepEqual([project.has("stopped"), (await troupe.deployments.status(api)).status], [true, "NOT_STARTED"]);
    await assert.rejects(api.wait(), { code: "APPLICATION_NOT_FOUND" });
  });

  it("take another port when theirs has been taken", async () => {
    await using project = new Project({ "service.ts": service("v1") });
    const [{ url }] = (await project.json("deploy", "service.ts:Service")).applications;
    await project.json("stop");
    const squatter = createServer().listen(Number(new URL(url).port), "127.0.0.1");
    await once(squatter, "listening");
    await project.json("start").finally(() => squatter.close());
    const [moved] = (await project.json("status")).applications;
    assert.notEqual(moved.url, url);
    assert.equal((await get(moved.url)).version, "v1");
  });
});
