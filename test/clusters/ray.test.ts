import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { executorContract } from "../sdk/jobs/contract";
import { scratchFolder } from "../support/project";
import { until, untilTolerant } from "../support/wait";
import { RAY_ADDRESS, startRay } from "../support/engines";
import {
  hasAllocations,
  isBusyInTwo,
  jobScenarios,
  labOf,
  ROWS,
  startPipeline,
  withCluster,
  workerScenarios,
} from "./scenarios";

type Ray = Awaited<ReturnType<typeof startRay>>;
const lab = { type: "ray", address: RAY_ADDRESS, passEnv: ["ENOUGH"] };

describe("Ray, with two nodes and a token", () => {
  const token = randomBytes(32).toString("hex");
  let ray: Ray;
  let killSecondNode: () => Promise<void>;
  before(async () => {
    ray = await startRay(token);
    killSecondNode = await ray.addNode();
  });
  after(async () => {
    delete process.env.TROUPE_TOKEN_LAB;
    await ray?.stop();
  });
  const tasksLeft = async () =>
    (await ray.get("/api/jobs/")).filter(({ status }) => /PENDING|RUNNING/.test(status)).length;

  describe("for a project", () => {
    const subject = withCluster(() => lab);

    it("asks for the token, and takes it from whichever client has it", async () => {
      const { project } = subject;
      assert.match(
        (await project.error("job", "run", "work.ts:train", "1", "--executor", "lab")).message,
        /needs a token/,
      );
      const wrong = await project.startCli(["doctor"], { env: { TROUPE_TOKEN_LAB: "wrong" } }).ended;
      assert.deepEqual([wrong.code, /authorised +FAILED .*refuses the token/.test(wrong.stdout)], [1, true]);
      process.env.TROUPE_TOKEN_LAB = token;
      const [, { state, nodes, dashboardUrl }] = await project.json("clusters");
      assert.deepEqual([state, nodes.map(({ total }) => total.CPU), dashboardUrl], ["REACHABLE", [1, 1], RAY_ADDRESS]);
    });

    workerScenarios(subject, tasksLeft);
    jobScenarios(subject);

    it("shows Ray none of the submitter's environment, and stores no token", async () => {
      const { project } = subject;
      project.write({ "env.ts": "export default () => [process.env.ENOUGH, process.env.PRIVATE ?? null];" });
      const env = { ENOUGH: "is-named", PRIVATE: "stays-home" };
      const { stdout } = await project.startCli(["--json", "job", "run", "env.ts", "--executor", "lab"], { env }).ended;
      assert.deepEqual(JSON.parse(stdout), ["is-named", null]);
      assert.doesNotMatch(JSON.stringify(await ray.get("/api/jobs/")), /is-named|stays-home/);
      assert.ok(!(project.read(".troupe/state.json") + project.read(".troupe/logs/runtime.log")).includes(token));
    });

    it("writes every row of a pipeline once when a node is killed", async () => {
      const finish = startPipeline(subject, "survivor", {});
      await hasAllocations(subject, 2);
      await isBusyInTwo(subject, "survivor");
      await killSecondNode();
      await until(() => subject.project.read(".troupe/logs/runtime.log").includes("Lost the allocation"));
      await finish();
      await hasAllocations(subject, 0);
      await untilTolerant(async () =>
        (await subject.project.json("clusters"))[1].nodes.some(({ isAlive }) => !isAlive),
      );
    });
  });

  describe("as an executor, on the node that is left", () => {
    const subject = withCluster(() => lab);
    const executor = () => subject.troupe.executor("lab", { passEnv: ["CONTRACT"] });
    executorContract("ray", Object.assign(subject, { executor }));
  });
});

describe("Ray, with no token and nodes that do not see the project", () => {
  let ray: Ray;
  let tools: ReturnType<typeof scratchFolder>;
  before(async () => {
    tools = scratchFolder();
    ray = await startRay();
  });
  after(() => ray?.stop().finally(tools[Symbol.dispose]));

  describe("for a project", () => {
    const subject = withCluster(() => ({
      ...lab,
      node: join(tools.path, "node"),
      workers: { max: 1, idleTimeoutS: 1 },
    }));
    before(() => {
      // This Node finds an empty folder in the project's place.
      const hidden = `mount -t tmpfs none "${subject.project.root}" && cd "${tools.path}" && exec node "$@"`;
      writeFileSync(join(tools.path, "node"), `#!/bin/sh\nexec unshare --mount sh -c '${hidden}' sh "$@"\n`);
      chmodSync(join(tools.path, "node"), 0o755);
      subject.project.write({
        "node_modules/twice/index.js": "module.exports = (n) => require('node:path').sep.length * 2 * n;",
        "node_modules/addon/index.js": "exports.where = 'at home';",
        "node_modules/addon/binding.gyp": "{}",
        "uses.ts": `import twice from "twice";
          export const double = (rows: { id: number }[]) => rows.map(({ id }) => twice(id));
          export const native = async () => (await import("addon")).default.where;`,
      });
    });

    it("carries a job's packages, and leaves a native one to the set-up", async () => {
      const run = async (options: object, target: string, ...args: unknown[]) =>
        (await subject.troupe.executor("lab", options).submit(target, ...args)).result();
      assert.deepEqual(await run({}, "uses.ts:double", [{ id: 4 }]), [8]);
      await assert.rejects(run({}, "uses.ts:native"), /addon is native .* "npm install addon"/);
      const folder = join(tools.path, "node_modules", "addon");
      const setup = [`mkdir -p ${folder}`, `echo "exports.where = 'on the node';" > ${folder}/index.js`];
      assert.equal(await run({ setup }, "uses.ts:native"), "on the node");
    });

    it("brings back a large result through the log, and a job's files through a shared folder", async () => {
      const { project, troupe } = subject;
      project.write({ "big.ts": "export default (size: number) => new Uint8Array(size).fill(7);" });
      const resultOf = async (size: number, options = {}) =>
        (await troupe.executor("lab", options).submit<Uint8Array>("big.ts", size)).result();
      assert.deepEqual(await resultOf(3e6), new Uint8Array(3e6).fill(7));
      await assert.rejects(resultOf(4e7), /more than the 32 MiB/);
      assert.equal((await resultOf(4e7, { folder: join(tools.path, "shared") })).length, 4e7);
    });

    it("sends a pipeline's workers the parts of the files that they cannot read", async () => {
      const { project, troupe } = subject;
      await troupe.data.read(project.path("rows.csv")).write(project.path("rows.parquet"));
      const doubled = troupe.data
        .read([project.path("rows.csv"), project.path("rows.parquet")])
        .mapBatches<number>("uses.ts:double");
      const rows = await doubled.take(2 * ROWS, { cluster: "lab" });
      assert.deepEqual(
        [rows.length, rows[7], rows.at(-1), (await labOf(subject)).waiting],
        [2 * ROWS, 14, 2 * (ROWS - 1), []],
      );
    });
  });
});
