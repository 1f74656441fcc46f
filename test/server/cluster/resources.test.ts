import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { availableParallelism } from "node:os";
import type { Troupe } from "troupe";
import { Project } from "../../support/project";
import { range } from "../../support/rows";
import { COUNTER, GATE, service } from "../../support/sources";
import { failureOf, until, untilTolerant } from "../../support/wait";

const CPUS = availableParallelism();
const WORK = `${GATE}
export const devices = () => process.env.CUDA_VISIBLE_DEVICES;
export class Model { devices() { return devices(); } agent() { return process.ppid; } }
export const onDevices = (rows: unknown[]) => rows.map(devices);
export async function gated(rows: unknown[]) { await gate(process.env.GATE!); return rows; }`;
const FILES = {
  "work.ts": WORK,
  "counter.ts": COUNTER,
  "service.ts": service("1"),
  "rows.csv": `id\n${range(0, 500).join("\n")}\n`,
};

describe("this machine's resources", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => {
    project = new Project(FILES);
    await project.startCli(["start"], { env: { CUDA_VISIBLE_DEVICES: "4,7" } }).ended;
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());

  it("are refused at once to whatever could never fit", async () => {
    const failures = await Promise.all(
      [
        troupe.actors.spawn("work.ts:Model", { gpus: 3 }),
        troupe.deployments.deploy("service.ts:Service", { memoryGb: 1e6 }),
        troupe.executor("local", { gpus: 3 }).submit("work.ts:devices"),
        troupe.data
          .from([1])
          .mapBatches("work.ts:onDevices", { cpus: CPUS + 1 })
          .count(),
      ].map(failureOf),
    );
    for (const { message } of failures)
      assert.match(message, /asks for .*, and this machine has .*2 GPUs.*could never start/);
  });

  it("are held by those who ask, and whoever waits says for what", async () => {
    const spawn = (name: string) => troupe.actors.spawn<any>("work.ts:Model", { name, gpus: 1 });
    const a = await spawn("a");
    const b = await spawn("b");
    assert.deepEqual([await a.devices(), await b.devices()], ["4", "7"]);
    const c = await spawn("c");
    const job = await troupe.executor("local", { gpus: 2 }).submit("work.ts:devices");
    const { actors, jobs } = await troupe.status();
    assert.deepEqual(
      [actors.at(-1)!.message, jobs[0]!.message],
      ["Waiting for 1 GPU to be free.", "Waiting for 1 CPU, 2 GPUs to be free."],
    );

    await troupe.actors.kill(b);
    assert.equal(await c.devices(), "7");
    await Promise.all([troupe.actors.kill(a), troupe.actors.kill(c)]);
    assert.deepEqual(
      String(await job.result())
        .split(",")
        .sort(),
      ["4", "7"],
    );
    assert.match(String(await troupe.data.from([1]).mapBatches("work.ts:onDevices", { gpus: 1 }).take(1)), /^[47]$/);
  });

  it("are refused to stages that could not all have them, and keep no job waiting behind one that lacks them", async () => {
    const twice = troupe.data
      .from([1])
      .mapBatches("work.ts:onDevices", { gpus: 2 })
      .mapBatches("work.ts:onDevices", { gpus: 1 });
    await assert.rejects(twice.count(), /hold .*3 GPUs between them/);
    const holder = await troupe.actors.spawn<any>("work.ts:Model", { gpus: 2 });
    await holder.devices();
    const starved = await troupe.executor("local", { gpus: 1 }).submit("work.ts:devices");
    await (await troupe.executor().submit("work.ts:devices")).result();
    await troupe.actors.kill(holder);
    assert.match(String(await starved.result()), /^[47]$/);
  });

  it("pass from an old replica to its successor where there is no room for both", async () => {
    await troupe.deployments.deploy("service.ts:Service", { gpus: 2 });
    project.write({ "service.ts": service("2") });
    assert.equal(await (await troupe.deployments.deploy<any>("service.ts:Service", { gpus: 2 })).version(), "2");
    await troupe.deployments.delete("Service");
  });

  it("go to only so many jobs of an array, and to others meanwhile", async () => {
    process.env.GATE = project.path("array");
    const jobs = await troupe.executor("local", { maxParallel: 1 }).mapArray("work.ts:gated", [[1], [2], [3]]);
    delete process.env.GATE;
    await until(() => project.has("array.reached"));
    assert.match((await jobs[1]!.getInfo()).message, /"maxParallel" is 1/);
    await jobs[1]!.cancel();
    project.write({ "array.open": "" });
    assert.deepEqual([await jobs[0]!.result(), await jobs[2]!.result()], [[1], [3]]);
  });

  it("are shared out by the coordinator's three calls", async () => {
    const { cluster } = troupe;
    const request = { requesterId: "mine", resources: [{ CPU: 0.5 }, { CPU: 1e6 }], expireAfterS: 60 };
    await cluster.requestResources(request);
    assert.deepEqual(await cluster.getAllocatedResources("mine"), [{ CPU: 1 }]);
    await assert.rejects(cluster.requestResources({ ...request, priority: "HIGH" }), /cannot change its priority/);
    await assert.rejects(cluster.requestResources({ ...request, cluster: "lab" }), { code: "CLUSTER_NOT_FOUND" });
    await cluster.cancelRequest("mine");
    assert.deepEqual(await cluster.getAllocatedResources("mine"), []);
  });

  for (const version of ["V1", "V2"]) {
    it(`are split between equal pipelines, and go to a higher priority first, under ${version}`, async () => {
      const start = (name: string, ...flags: string[]) => {
        const args = [
          "data",
          "rows.csv",
          "--map",
          "work.ts:gated",
          "--batch-size",
          "1",
          "--out",
          `${name}.jsonl`,
          ...flags,
        ];
        return project.startCli(args, { env: { GATE: name, TROUPE_CLUSTER_AUTOSCALER: version } }).ended;
      };
      const hasRunning = (name: string, blocks: number) =>
        until(
          async () =>
            (await troupe.status()).pipelines.find((each) => each.name.includes(name))?.stages[0]?.running === blocks,
        );
      const cpusOf = async () =>
        (await troupe.status()).clusters[0]!.requests.filter(({ requesterId }) =>
          /^(data|priority)-/.test(requesterId),
        ).map(({ allocated }) => allocated.CPU ?? 0);

      await troupe.cluster.requestResources({ requesterId: "all", resources: [{ CPU: CPUS }], expireAfterS: 600 });
      const first = start(`first${version}`);
      await until(() => project.has(`first${version}.reached`));
      assert.deepEqual(await cpusOf(), [0]);
      await troupe.cluster.cancelRequest("all");
      await hasRunning(`first${version}`, CPUS);

      const second = start(`second${version}`);
      await until(async () => String(await cpusOf()) === String([CPUS >> 1, CPUS >> 1]));
      const urgent = start(`urgent${version}`, "--priority", "high");
      await until(async () => String(await cpusOf()) === String([0, 0, 0, CPUS]));
      await hasRunning(`urgent${version}`, CPUS);
      project.write(Object.fromEntries(["first", "second", "urgent"].map((name) => [`${name}${version}.open`, ""])));
      assert.deepEqual(
        (await Promise.all([first, second, urgent])).map(({ code }) => code),
        [0, 0, 0],
      );
      await until(async () => (await troupe.status()).clusters[0]!.requests.length === 0);
    });
  }
});

describe("clusters in trouble", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => {
    const server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    const address = `http://127.0.0.1:${(server.address() as any).port}`;
    server.close();
    const clusters = {
      gone: { type: "ray", address },
      nodeless: { type: "local", node: "no-such-node" },
      open: { type: "local", workers: { max: 1 } },
      lab: { type: "local", workers: { shapes: [{ cpus: 1 }], max: 1 } },
    };
    troupe = await (project = new Project({ ...FILES, "troupe.json": JSON.stringify({ clusters }) })).connect();
  });
  after(() => project[Symbol.asyncDispose]());

  it("give each kind of work the reason, and leave local work alone", async () => {
    const failures = await Promise.all([
      failureOf(troupe.executor("gone").submit("work.ts:devices")),
      failureOf(troupe.actors.spawn<any>("work.ts:Model", { cluster: "gone" }).then((model) => model.devices())),
      failureOf(troupe.deployments.deploy("service.ts:Service", { cluster: "gone" })),
      failureOf(troupe.data.from([1]).mapBatches("work.ts:onDevices").count({ cluster: "gone" })),
    ]);
    for (const { message } of failures) assert.match(message, /"gone" cannot be reached at http:\/\/127.*ECONNREFUSED/);
    const model = await troupe.actors.spawn<any>("work.ts:Model", { cluster: "nodeless" });
    await assert.rejects(model.devices(), /There is no no-such-node on this node/);
    await assert.rejects(troupe.executor("lad").submit("work.ts:devices"), /no cluster "lad". Did you mean "lab"/);
    await assert.rejects(
      troupe.actors.spawn("work.ts:Model", { cluster: "lab", cpus: 2 }),
      /none of the "workers.shapes"/,
    );
    await assert.rejects(
      troupe.actors.spawn("work.ts:Model", { cluster: "lab", name: "m", durable: true }),
      /stays on this machine/,
    );
    assert.deepEqual(
      [await troupe.jobs.list(), await (await troupe.actors.spawn<any>("counter.ts:Counter")).add(1)],
      [[], 1],
    );

    const { stdout, code } = await project.cli("doctor");
    assert.equal(code, 1);
    assert.match(stdout, /gone: reachable +FAILED[^]*nodeless: Node present +FAILED[^]*lab: dials back +OK/);
  });

  it("refuse a worker that no node could hold, and let no such request stand in another's way", async () => {
    await assert.rejects(troupe.actors.spawn("work.ts:Model", { cluster: "open", gpus: 99 }), { code: "NEVER_FITS" });
    const request = { requesterId: "vain", expireAfterS: 60, cluster: "open" };
    await assert.rejects(
      troupe.cluster.requestResources({ ...request, resources: [{ cpus: 1 }] }),
      /must be written "CPU"/,
    );
    await troupe.cluster.requestResources({ ...request, resources: [{ GPU: 99 }] });
    project.write({ "own.ts": `const __filename = "mine"; export class Own { name() { return __filename; } }` });
    const own = await troupe.actors.spawn<any>("own.ts:Own", { cluster: "open" });
    assert.equal(await own.name(), "mine");
    await troupe.actors.kill(own);
  });

  it("start a lost node's actor elsewhere, and let a pipeline that waits for a place be cancelled", async () => {
    const model = await troupe.actors.spawn<any>("work.ts:Model", { cluster: "lab", name: "model" });
    const agent = await model.agent();
    process.kill(agent, "SIGKILL");
    await untilTolerant(async () => (await model.agent()) !== agent);

    await troupe.actors.spawn("work.ts:Model", { cluster: "lab", name: "second" });
    await until(async () => /"workers.max" allows/.test((await troupe.status()).actors.at(-1)!.message));
    project.write({ "troupe.json": JSON.stringify({ clusters: { stuck: { type: "local", setup: ["sleep 600"] } } }) });
    const { child, ended } = project.startCli([
      "data",
      "rows.csv",
      "--map",
      "work.ts:onDevices",
      "--cluster",
      "stuck",
      "--out",
      "no.jsonl",
    ]);
    await until(async () => (await troupe.status()).clusters.at(-1)!.waiting[0]?.subject === "A stage's worker");
    child.kill("SIGINT");
    assert.equal((await ended).code, 130);
    assert.deepEqual((await troupe.status()).clusters.at(-1)!.waiting, []);
    // Its cluster has been out of the file all this while.
    assert.equal((await troupe.status()).actors.find(({ name }) => name === "model")!.restarts, 1);
  });
});
