import assert from "node:assert/strict";
import { mkdirSync, readFileSync, renameSync, rmdirSync } from "node:fs";
import { greetedControl } from "../support/control-client";
import { Project, REPOSITORY } from "../support/project";
import { COUNTER, GATE, service } from "../support/sources";
import { until } from "../support/wait";

const app = (target: string, more = {}) => ({ deployments: { main: { target, ...more } } });

describe("troupe.json", () => {
  let project: Project;
  beforeEach(() => (project = new Project({ "a.ts": service("a"), "b.ts": service("b"), "counter.ts": COUNTER })));
  afterEach(() => project[Symbol.asyncDispose]());

  const declare = (config: object) =>
    project.write({ "troupe.json": `\ufeff// A comment.\r\n${JSON.stringify(config)}` });
  const apply = (config: object) => {
    declare(config);
    return project.json("deploy");
  };
  const names = async () => {
    const { applications, actors, batchers } = await project.json("status");
    return [...applications, ...actors, ...batchers].map(({ name }) => name).sort();
  };

  it("is converged on, touching only what changed and removing only what it declared", async () => {
    await project.json("deploy", "a.ts:Service", "--name", "by-hand");
    await project.json("actor", "register", "counter.ts:Counter", "--name", "mine");
    const config = {
      applications: { a: app("a.ts:Service"), b: app("b.ts:Service") },
      actors: { hits: { target: "counter.ts:Counter", args: [5], durable: true } },
      batchers: { empty: { batchSize: 1 }, full: { batchSize: 1 } },
    };
    const pids = ({ applications }) => applications.map(({ deployments }) => deployments[0].replicas[0].pid);
    const [a, b] = pids(await apply(config));
    const actorPid = await project.json("actor", "call", "hits", "pid");
    project.write({ "b.ts": service("b2"), "rows.json": "[1]" });
    await project.json("batcher", "add", "full", "rows.json");
    const [sameA, newB] = pids(await apply(config));
    assert.deepEqual(
      [sameA === a, newB === b, await project.json("actor", "call", "hits", "pid")],
      [true, false, actorPid],
    );

    project.write({ "counter.ts": COUNTER.replace("total += n", "total -= n") });
    await project.json("stop");
    await apply({ ...config, applications: { renamed: { route: "/a", ...app("a.ts:Service") } } });
    assert.equal(await project.json("actor", "call", "hits", "add", "1"), 4);
    assert.deepEqual(await names(), ["by-hand", "empty", "full", "hits", "mine", "renamed"]);
    await apply({});
    assert.deepEqual(await names(), ["by-hand", "full", "mine"]);
  });

  it("names an actor that has the variables from before an edit of .env, until it is restarted", async () => {
    project.write({ ".env": "KEY=first" });
    declare({ actors: { hits: { target: "counter.ts:Counter" } } });
    assert.doesNotMatch((await project.cli("deploy")).stderr, /\.env/);
    const pid = await project.json("actor", "call", "hits", "pid");
    project.write({ ".env": "KEY=rotated" });
    assert.match((await project.cli("deploy")).stderr, /hits: .*edit of \.env\. Run: troupe actor restart hits/);
    assert.equal(await project.json("actor", "call", "hits", "pid"), pid);
    await project.json("actor", "restart", "hits");
    assert.equal((await project.json("status")).actors[0].warning, "");
  });

  it("still removes a deployment that has been redeployed", async () => {
    const [main, other] = ["a.ts:Service", "b.ts:Service"].map((target) => ({ target }));
    await apply({ applications: { a: { ingress: "main", deployments: { main, other } } } });
    using control = await greetedControl(project);
    assert.equal((await control.ask("deployments.redeploy", { name: "a", deployment: "other" })).error, undefined);
    const { applications } = await apply({ applications: { a: { deployments: { main } } } });
    assert.equal(applications[0].deployments.length, 1);
  });

  it("hands a route from one deployment to another, and then removes the first", async () => {
    await apply({ applications: { a: app("a.ts:Service") } });
    const { applications } = await apply({
      applications: { a: { deployments: { next: { target: "b.ts:Service" } } } },
    });
    assert.deepEqual(
      applications[0].deployments.map(({ name }) => name),
      ["next"],
    );
    assert.equal((await (await fetch(applications[0].url)).json()).version, "b");
  });

  it("keeps an application on its route when its renamed successor cannot start", async () => {
    const { applications } = await apply({ applications: { a: app("a.ts:Service") } });
    project.write({
      "troupe.json": JSON.stringify({ applications: { b: { route: "/a", ...app("counter.ts:Broken") } } }),
    });
    assert.equal((await project.error("deploy")).code, "DEPLOY_FAILED");
    assert.equal((await (await fetch(applications[0].url)).json()).version, "a");
  });

  it("is not held up by an earlier deploy that waits for a renamed application's successor", async () => {
    const { applications } = await apply({ applications: { a: app("a.ts:Service") } });
    project.write({ "slow.ts": `${GATE}export class Service { onStart() { return gate("start"); } }` });
    declare({ applications: { renamed: { route: "/a", ...app("slow.ts:Service") } } });
    const waiting = project.startCli(["deploy"]);
    await project.untilWritten("start.reached");
    await apply({ applications: { renamed: { route: "/a", ...app("b.ts:Service") } } });
    assert.equal((await (await fetch(applications[0].url)).json()).version, "b");
    assert.match((await waiting.ended).stderr, /Deleted application "a"/);
  });

  it("gives up loading a service when the deploy is interrupted, so that the next deploy goes ahead", async () => {
    const hang = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);";
    project.write({ "hangs.ts": `${GATE}void gate("load"); ${hang} ${service("never")}` });
    declare({ applications: { a: app("hangs.ts:Service") } });
    const interrupted = project.startCli(["deploy"]);
    const loaderPid = Number(await project.untilWritten("load.reached"));
    interrupted.child.kill("SIGINT");
    await until(() => !project.processes().some(({ pid }) => pid === loaderPid));
    await apply({ applications: { a: app("a.ts:Service") } });
  });

  it("says what it has skipped when an actor's update fails, and moves the front door back", async () => {
    const config = { applications: { a: app("a.ts:Service") }, actors: { hits: { target: "counter.ts:Counter" } } };
    const { applications } = await apply(config);
    project.write({
      "a.ts": service("a2"),
      "counter.ts": COUNTER.replace("this.state.total = start", 'throw new Error("typo")'),
    });
    declare({ ...config, batchers: { rows: { batchSize: 1 } }, http: { host: "127.0.0.2" } });
    const { code, message, location } = await project.error("deploy");
    assert.deepEqual([code, location.line], ["RELOAD_FAILED", 3]);
    assert.match(message, /typo.*may have been applied, but none of its applications.*deploy again/s);
    assert.deepEqual(await names(), ["a", "hits", "rows"]);
    assert.equal((await (await fetch(applications[0].url)).json()).version, "a");
  });

  it("does not say that nothing was changed when the store refuses one of several writes", async () => {
    const config = { applications: { a: app("a.ts:Service") } };
    await apply(config);
    // A file cannot be renamed over a folder.
    const stateFile = project.path(".troupe/state.json");
    renameSync(stateFile, `${stateFile}.aside`);
    mkdirSync(stateFile);
    declare({ ...config, batchers: { rows: { batchSize: 1 } } });
    const { code, message } = await project.error("deploy");
    rmdirSync(stateFile);
    renameSync(`${stateFile}.aside`, stateFile);
    assert.equal(code, "STORAGE_FAILED");
    assert.match(
      message,
      /^Troupe could not save its state: .*may have been applied, but none of its applications. Check the disk/,
    );
    assert.doesNotMatch(message, /Nothing was changed/);
  });

  it("fails the deploy and reads unhealthy while a declared actor's constructor throws", async () => {
    declare({ actors: { db: { target: "counter.ts:Broken" } } });
    const { code, message, location, exitCode } = await project.error("deploy");
    assert.deepEqual(
      [code, exitCode, location.file, location.line],
      ["DEPLOY_FAILED", 1, project.path("counter.ts"), 12],
    );
    assert.match(message, /db is DEAD.*no database/s);
    const assertUnhealthy = async () => {
      const doctor = await project.cli("doctor");
      assert.equal(doctor.code, 1);
      assert.match(doctor.stdout, /no database.*counter\.ts:12/s);
      assert.equal((await project.json("status")).health.state, "UNHEALTHY");
    };
    await assertUnhealthy();
    await project.json("stop");
    await assertUnhealthy();

    project.write({ "counter.ts": COUNTER.replace('throw new Error("no database");', "") });
    await project.json("deploy");
    assert.deepEqual((await project.json("status")).health, { state: "HEALTHY", messages: [] });
  });

  it("names a family that a deploy leaves on old code", async () => {
    const troupe = await project.connect();
    await troupe.actors.family("a.ts:Service", { name: "rooms" }).get("first").version();
    project.write({ "a.ts": service("a2") });
    declare({});
    const { code, stderr } = await project.cli("deploy");
    assert.equal(code, 0);
    assert.match(stderr, /rooms runs code from before an edit. Run: troupe actor reload rooms/);
    assert.equal((await troupe.status()).actors[0]!.isOutdated, true);
    await troupe.actors.reload("rooms");
    assert.equal((await troupe.status()).actors[0]!.isOutdated, false);
  });

  const good = '"good": { "deployments": { "main": { "target": "a.ts:Service" } } },';
  const withMain = (main: string) =>
    `{ "applications": {\n${good}\n"x": { "deployments": { "main": {\n${main}\n} } } } }`;
  const faults = {
    "an unknown key": [
      withMain('"target": "a.ts:Service",\n"numReplica": 2'),
      /troupe.json:5:1: .*did you mean "numReplicas"/,
    ],
    "an invalid value": [
      withMain('"target": "a.ts:Service", "numReplicas": 0'),
      /troupe.json:4:27: .*numReplicas" must be/,
    ],
    "a missing key": [withMain(""), /troupe.json:3:\d+: .*target" is missing/],
    "both ways to scale": [
      withMain('"target": "a.ts:Service", "numReplicas": 2, "autoscaling": {}'),
      /:4:\d+: .*must not be set together/,
    ],
    "a repeated key": [withMain('"target": "a", "target": "b"'), /:4:16: the key "target" appears twice/],
    "a long id": [withMain('"args": [1234567890123456789]'), /:4:10: the number \d+ would be rounded/],
    "a syntax error": [withMain('"target" "a"'), /:4:10: colon expected/],
    "an empty file": ["", /:1:1: value expected/],
    "a target that is missing": [withMain('"target": "nowhere.ts"'), /no file nowhere.ts/],
  } as const;
  it("applies nothing when any of it is wrong, and says where", async () => {
    for (const [fault, [text, message]] of Object.entries(faults)) {
      project.write({ "troupe.json": text });
      assert.match((await project.error("deploy")).message, message, fault);
    }
    assert.deepEqual(await names(), []);
  });

  it("has the doctor warn of what it declares and has not deployed", async () => {
    await using project = new Project({ "troupe.json": '{ "actors": { "hits": { "target": "missing.ts:Nope" } } }' });
    const [{ outcome, detail }] = (await project.json("doctor")).checks;
    assert.deepEqual([outcome, detail], ["warning", 'Declared, but not deployed: hits. Run "troupe deploy".']);
  });

  it("has a JSON Schema that describes its keys", () => {
    const { properties } = JSON.parse(readFileSync(`${REPOSITORY}/dist/troupe.schema.json`, "utf8"));
    const deployment = properties.applications.additionalProperties.properties.deployments.additionalProperties;
    assert.deepEqual([deployment.required, deployment.additionalProperties], [["target"], false]);
    assert.match(deployment.properties.numReplicas.description, /Default: 1/);
  });
});
