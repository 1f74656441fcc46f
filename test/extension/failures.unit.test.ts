import assert from "node:assert/strict";
import { FailureList } from "../../extension/failures/failure-list";
import { findRow } from "../../extension/tree/find-row";
import { Paging } from "../../extension/tree/paging";
import { rowsOf } from "../../extension/tree/rows";
import { describeLosses } from "../../runtime/views/runtime";

const CALM = { message: "", impairment: null, restarts: 0, lastCrash: "", lastCrashAtMs: null, isOutdated: false };
const KILLED = { restarts: 1, lastCrash: "its process was killed by SIGKILL.", lastCrashAtMs: 1000 };
const METRICS = { requests: 0, errors: 0, ongoing: 0, queued: 0, latencyMs: { p50: null }, batchSizes: {} };

const actor = (name: string, changes = {}) => ({
  ...CALM,
  id: name,
  name,
  namespace: "default",
  target: "a.ts:A",
  state: "ALIVE",
  node: null,
  hasRun: true,
  failedAlarms: { count: 0, latest: [] },
  ...changes,
});
const job = (id: string, state: string, changes = {}) => ({
  id,
  state,
  target: "a.ts:fit",
  label: "",
  array: null,
  attempt: 1,
  earlierAttempts: [],
  message: state === "FAILED" ? "RangeError: no" : "",
  submittedAtMs: 1,
  startedAtMs: 1,
  endedAtMs: 2,
  ...changes,
});
const deployment = (name: string, replicas: number, changes = {}) => ({
  ...CALM,
  name,
  target: "a.ts:Web",
  version: "v1",
  status: "HEALTHY",
  targetReplicas: replicas,
  replicas: Array.from({ length: replicas }, (_, index) => ({
    tag: `shop#${name}#r${index}`,
    version: "v1",
    state: "RUNNING",
    pid: index + 1,
    node: null,
  })),
  metrics: METRICS,
  failedRequests: [],
  ...changes,
});
const statusWith = (parts: object): any => ({
  runtime: { ...CALM, warnings: [] },
  applications: [],
  actors: [],
  batchers: [],
  schedules: [],
  pipelines: [],
  jobs: [],
  clusters: [],
  sharedValues: [],
  ...parts,
});
const shop = (...deployments: object[]) =>
  statusWith({ applications: [{ name: "shop", route: "/s", url: "u", status: "RUNNING", message: "", deployments }] });

/** The open failures of the last status, if the user has seen all of the first. */
function openAfterSeeing(first, ...later) {
  let list = new FailureList(first);
  let seen = list.seenWith(list.all);
  for (const status of later) {
    list = new FailureList(status, seen);
    seen = list.seenWith([]);
  }
  return list.open.map(({ title }) => title);
}

const outline = (rows, depth = 0) =>
  rows.flatMap((row) => [
    `${" ".repeat(depth)}${row.label}: ${row.description}`,
    ...outline(row.children ?? [], depth + 1),
  ]);

describe("a failure", () => {
  it("is open until it has been seen, and again after the next crash", () => {
    const once = statusWith({ actors: [actor("a", KILLED)] });
    const twice = statusWith({ actors: [actor("a", { ...KILLED, restarts: 2, lastCrashAtMs: 2000 })] });
    assert.equal(new FailureList(once).openCount, 1);
    assert.deepEqual(openAfterSeeing(once, once), []);
    assert.deepEqual(openAfterSeeing(once, twice), ["a crashed"]);
  });

  it("stays open while it goes on, and is not news again once it is mended", () => {
    const dead = statusWith({ actors: [actor("a", { ...KILLED, state: "DEAD" })] });
    assert.deepEqual(openAfterSeeing(dead, dead), ["a is dead"]);
    assert.deepEqual(openAfterSeeing(dead, statusWith({ actors: [actor("a", KILLED)] })), []);
  });

  it("counts once for an array, and is new again when more of its jobs fail", () => {
    const array = (...states: string[]) =>
      statusWith({
        jobs: states.map((state, index) => job(`job-1_${index}`, state, { array: { id: "job-1", index } })),
      });
    assert.deepEqual(openAfterSeeing(array("FAILED", "RUNNING"), array("FAILED", "DONE")), []);
    assert.deepEqual(openAfterSeeing(array("FAILED", "RUNNING"), array("FAILED", "TIMEOUT")), [
      "2 jobs of job-1 failed",
    ]);
  });

  it("is not new again for a request that fails as before, unless the code is new", () => {
    const failing = (id: string, version: string) =>
      shop(deployment("Web", 1, { version, failedRequests: [{ id, title: `GET /${id}`, message: "Error: no" }] }));
    assert.deepEqual(openAfterSeeing(failing("1", "v1"), failing("2", "v1")), []);
    assert.deepEqual(openAfterSeeing(failing("1", "v1"), failing("2", "v2")), ["GET /2 failed in shop"]);
  });

  it("is new again when a requeued batch is set aside once more, but not when one of several is discarded", () => {
    const aside = (failedBatches: number) =>
      statusWith({ batchers: [{ ...CALM, name: "q", state: "ALIVE", failedBatches }] });
    assert.deepEqual(openAfterSeeing(aside(1), aside(0), aside(1)), ["q has set 1 batch aside"]);
    assert.deepEqual(openAfterSeeing(aside(3), aside(2)), []);
  });

  it("is new again when a pipeline that was leaving rows out has ended with more", () => {
    const run = (state: string, failedRows: number) =>
      statusWith({ pipelines: [{ id: "1", name: "p", state, failedRows, failures: [{ message: "no" }] }] });
    assert.deepEqual(openAfterSeeing(run("RUNNING", 1), run("RUNNING", 20)), []);
    assert.deepEqual(openAfterSeeing(run("RUNNING", 1), run("DONE", 50)), ["p left out 50 rows"]);
  });

  it("outlives the runtime that told of it, for as long as its thing is there", () => {
    const { all } = new FailureList(statusWith({ actors: [actor("a", KILLED), actor("b", KILLED)] }));
    const { open } = new FailureList(statusWith({ actors: [actor("a")] }), {}, all);
    assert.deepEqual(
      open.map(({ title }) => title),
      ["a crashed"],
    );
  });

  it("of the runtime names the actors that have lost their memory", () => {
    const actors = [actor("cart"), actor("ledger", { durable: true }), actor("x", { name: null })];
    assert.match(
      describeLosses(statusWith({ actors, jobs: [job("job-1", "RUNNING")] })),
      /^Lost: the memory of cart \(not durable\); 1 unnamed actor;.* interrupted 1 job/,
    );
  });
});

describe("the tree", () => {
  it("folds an only deployment and an only replica into the application's row, which their ids still find", () => {
    const status = shop(deployment("Web", 1));
    assert.deepEqual(outline(rowsOf(status)), ["Applications: 1", " shop: /s · running · 1 replica"]);
    for (const id of ["deployment/shop#Web", "replica/shop#Web#r0"]) assert.equal(findRow(status, id)?.label, "shop");
  });

  it("shows several deployments and replicas, and marks the way to a crash", () => {
    const rows = rowsOf(shop(deployment("Web", 1), deployment("Model", 2, KILLED)));
    assert.deepEqual(outline(rows), [
      "Applications: 1 new failure · 1 in all",
      " shop: /s · running",
      "  Web: 1 replica · healthy",
      "  Model: 1 restart: SIGKILL · healthy · 2 replicas",
      "   r0: running · pid 1",
      "   r1: running · pid 2",
    ]);
    const [application] = rows[0]!.children!;
    assert.deepEqual(
      [application, ...application!.children!].map((row) => row!.icon),
      ["warning", "good", "warning"],
    );
  });

  it("shows a new failure that belongs on a later page", () => {
    const jobs = [job("job-1", "FAILED"), job("job-2", "DONE"), job("job-3", "DONE"), job("job-4", "DONE")];
    const [section] = rowsOf(statusWith({ jobs }), new Paging(1));
    assert.deepEqual(
      section!.children!.map(({ label }) => label),
      ["job-4 fit", "job-1 fit", "2 more"],
    );
  });
});
