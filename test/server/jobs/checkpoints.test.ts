import assert from "node:assert/strict";
import { FailedJobError, type Troupe } from "troupe";
import { Project } from "../../support/project";
import { GATE } from "../../support/sources";
import { failureOf, until } from "../../support/wait";

// No job here depends on how much it gets done in an attempt: each job waits for ever, except in its last attempt.
const JOBS = `import { Checkpointable, JobEnvironment } from "troupe";
${GATE}
const forever = () => new Promise(() => setInterval(() => {}, 1000));
export class Training extends Checkpointable {
  state = { steps: [] as number[] };
  async run(steps: number, name?: string) {
    console.log("step " + this.state.steps.push(new JobEnvironment().attempt));
    if (name) await gate(name + this.state.steps.length);
    else if (this.state.steps.length < steps) await forever();
    return this.state.steps;
  }
}
export const finish = (text: string) => "finished " + text;
export const start = Object.assign((text: string) => forever(), { checkpoint: async (text: string) => ({ target: finish, args: [text + "!"] }) });
export const declining = Object.assign(() => forever(), { checkpoint: () => null });
export const plain = () => forever();
export function busy(step = 0) {
  if (step > 0) return step;
  new JobEnvironment().saveCheckpoint({ args: [7] });
  for (;;);
}
export const odd = () => new JobEnvironment().saveCheckpoint({ epoch: 3 } as never);`;

describe("timeouts and checkpoints", function () {
  let project: Project;
  let troupe: Troupe;
  before(async () => {
    project = new Project({ "jobs.ts": JOBS });
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());
  // A warning comes after 3 s and waits for the job to begin. The kill comes late enough for a busy machine.
  const submit = (name: string, options = {}, ...args: unknown[]) =>
    troupe.executor("local", { timeoutMin: 0.2, signalDelayS: 9, ...options }).submit(`jobs.ts:${name}`, ...args);

  it("let a job go on under its id from its state, from another call, or from what it saved without yielding", async () => {
    const jobs = [
      await submit("busy"),
      await submit("Training", {}, 2),
      await submit("start", { stderrToStdout: true }, "it"),
    ];
    assert.deepEqual(await Promise.all(jobs.map((job) => job.result())), [7, [1, 2], "finished it!"]);
    assert.deepEqual(
      [await jobs[1]!.stdout(), (await jobs[1]!.getInfo()).attempt, jobs[2]!.submission()],
      ["step 1\nstep 2\n", 2, { target: "jobs.ts:finish", args: ["it!"] }],
    );
    assert.deepEqual(
      [await jobs[2]!.stdout(), await jobs[2]!.stderr()],
      ["[troupe] The job reached its time limit, and runs again from its checkpoint.\n", null],
    );
  });

  it("end a job that cannot or will not go on, and say why", async () => {
    const cases = [
      [await submit("plain"), /timed out after 12\.0 s, and is not checkpointable/],
      [await submit("Training", { maxNumTimeout: 1 }, 9), /too many timeouts: 2 attempts in all/],
      [await submit("declining"), /checkpoint\(\) declined to go on at its time limit/],
    ] as const;
    for (const [job, why] of cases) {
      const error = await failureOf(job.result());
      assert.deepEqual([job.state, error instanceof FailedJobError], ["TIMEOUT", true]);
      assert.match(error.message, why);
      assert.match((await job.report())!.note!, /no frames or local variables/);
    }
    await assert.rejects((await submit("odd")).result(), /A checkpoint is an object with "args"/);
  });

  it("count a stop of the runtime, or SIGUSR2, as a pre-emption that uses up no requeue", async () => {
    const job = await submit("Training", { timeoutMin: 60, maxNumTimeout: 0 }, 3, project.path("step"));
    process.kill(Number(await project.untilWritten("step1.reached")), "SIGUSR2");
    await until(() => project.has("step2.reached"));
    await project.json("stop");
    project.write({ "step3.open": "" });
    assert.deepEqual(await job.result(), [1, 2, 3]);
  });
});
