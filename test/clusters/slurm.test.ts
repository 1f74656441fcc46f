import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { executorContract } from "../sdk/jobs/contract";
import { scratchFolder } from "../support/project";
import { failureOf, until, untilTolerant } from "../support/wait";
import { startSlurm } from "../support/engines";
import { hasAllocations, jobScenarios, withCluster, workerScenarios } from "./scenarios";

describe("Slurm", () => {
  let slurm: Awaited<ReturnType<typeof startSlurm>>;
  before(async () => (slurm = await startSlurm()));
  after(() => slurm?.stop());
  const tasksLeft = () => slurm.run("squeue", "-h").split("\n").filter(Boolean).length;

  describe("with a project whose path a shell or sbatch could misread", () => {
    const subject = withCluster(() => ({ type: "slurm", slurm: { partition: "main" } }), "it's $(a) 100%j `b`");
    workerScenarios(subject, tasksLeft);
    jobScenarios(subject);

    it("has split that array at MaxArraySize", async () => {
      const tasks = (await subject.troupe.jobs.list()).filter(({ array }) => array).slice(0, 6);
      const ids = tasks.map(({ cluster }) => cluster!.engineId!.split("_"));
      assert.deepEqual(
        [ids.map(([, index]) => index).join(), new Set(ids.map(([array]) => array)).size],
        ["0,1,2,3,0,1", 2],
      );
    });

    it("goes on from a checkpoint when Slurm requeues a job, in a folder of the user's choice", async () => {
      const { project, troupe } = subject;
      using shared = scratchFolder();
      const job = await troupe
        .executor("lab", { folder: shared.path })
        .submit("work.ts:Training", project.path("requeued"));
      await until(() => project.has("requeued1.reached"));
      project.write({ "requeued2.open": "" });
      slurm.run("scontrol", "requeue", (await job.getInfo()).cluster!.engineId!);
      assert.deepEqual(await job.result(), [1, 2]);
      const hasFolder = () => readdirSync(shared.path).some((name) => name.startsWith(job.jobId));
      assert.ok(hasFolder());
      await troupe.jobs.delete(job.jobId);
      assert.ok(!hasFolder());
    });

    it("takes a job that somebody else has cancelled for cancelled", async () => {
      const { project, troupe } = subject;
      const job = await troupe.executor("lab").submit("work.ts:gated", project.path("doomed"));
      await until(() => project.has("doomed.reached"));
      slurm.run("scancel", (await job.getInfo()).cluster!.engineId!);
      assert.match((await failureOf(job.result())).message, /was cancelled/);
    });

    it("passes a refusal on, and keeps nothing of the job", async () => {
      const { troupe } = subject;
      const before = (await troupe.jobs.list()).length;
      const error = await failureOf(
        troupe.executor("lab", { slurm: { partition: "no; such" } }).submit("work.ts:train", 1),
      );
      assert.match(error.message, /"lab" refused it: invalid partition specified: no; such/);
      assert.equal((await troupe.jobs.list()).length, before);
    });

    it("loses its allocations with a runtime that is killed, and releases them when one stops", async () => {
      const { project } = subject;
      await project.json("actor", "register", "counter.ts:Counter", "--name", "far", "--cluster", "lab");
      await project.killRuntime();
      await untilTolerant(() => tasksLeft() === 0);
      assert.equal(await project.json("actor", "call", "far", "add", "2"), 2);
      await hasAllocations(subject, 1);
      await project.json("stop");
      await untilTolerant(() => tasksLeft() === 0);
    });
  });

  describe("as an executor", () => {
    const subject = withCluster(() => ({ type: "slurm" }));
    executorContract("slurm", Object.assign(subject, { executor: () => subject.troupe.executor("lab", { cpus: 8 }) }));
  });
});
