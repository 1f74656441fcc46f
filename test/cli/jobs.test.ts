import assert from "node:assert/strict";
import { Project } from "../support/project";

const WORK = `import { JobEnvironment } from "troupe";
export const area = (unit, { width, height }) => width * height + unit;
export const apart = (width, height) => width * height;
export const unsure = (width) => String(width);
export const flavour = () => process.env.FLAVOUR;
export const stall = () => new Promise(() => setInterval(() => {}, 1000));
export function own() { throw new Error('Raise "timeoutMin".'); }
export function flaky({ failures }) {
  const { attempt } = new JobEnvironment();
  console.log("attempt " + attempt + " runs");
  if (attempt <= failures) throw new Error("fault " + attempt);
  return attempt;
}`;

describe("troupe job", () => {
  let project: Project;
  before(() => {
    project = new Project({
      "work.js": WORK,
      "sizes.csv": "width,height\n2,3\n",
      "sub/.env.test": "FLAVOUR=mint",
      "troupe.json": "{}",
    });
  });
  after(() => project[Symbol.asyncDispose]());

  const run = (name: string, ...args: string[]) => project.cli("job", "run", `work.js:${name}`, ...args);
  const idIn = (text: string) => /job-\d+/.exec(text)![0];

  it("runs a grid, and refuses cases that cannot fit the function", async () => {
    const grid = ["--grid", '{"width": [1, 2], "height": 5}'];
    assert.deepEqual(await project.json("job", "run", "work.js:area", "cm", ...grid), ["5cm", "10cm"]);
    assert.equal((await run("area", ...grid, "--each", "sizes.csv")).code, 2);
    assert.match((await run("area", ...grid, ...grid)).stderr, /was given twice/);
    const refused = await run("apart", "--each", "sizes.csv");
    assert.equal(refused.code, 1);
    assert.match(refused.stderr, /Nothing was submitted: apart\(width, height\) would get the whole object/);
    const { id, warnings } = await project.json("job", "run", "work.js:unsure", ...grid, "--detach");
    assert.equal(id, "job-2");
    assert.match(warnings[0], /unsure\(width\) would get the whole object/);
  });

  it("names flags in Troupe's messages, but not in the user's or in a job's JSON", async () => {
    assert.match((await run("stall", "--timeout-min", "99999")).stderr, /--timeout-min must be at most/);
    project.write({ "short.csv": "width,height\n2,3\n4\n5,6,7\n", "bare.csv": "1\n2\n" });
    assert.doesNotMatch((await run("area", "cm", "--each", "short.csv")).stderr, /onError|Submitted/);
    assert.match((await run("unsure", "--each", "bare.csv")).stderr, /Say which with --header/);
    const { stderr } = await run("stall", "--timeout-min", "0.01");
    assert.match(stderr, /error: .* Raise --timeout-min/);
    assert.match((await project.cli("job", "report", idIn(stderr))).stdout, /Raise --timeout-min/);
    assert.match((await project.json("job", "list", idIn(stderr)))[0].message, /Raise "timeoutMin"/);
    const own = await run("own", "--no-locals");
    assert.match(own.stderr, /error: .* Raise "timeoutMin"/);
    const report = await project.cli("job", "report", idIn(own.stderr));
    assert.match(report.stdout, /Error: Raise "timeoutMin"[^]*since it ran with --no-locals/);
  });

  it("retries an array's failures, and answers for the whole array", async () => {
    const failed = await run("flaky", "--grid", '{"failures": [0, 1, 2]}');
    const id = idIn(failed.stderr);
    assert.match(failed.stderr, new RegExp(`2 of 3 jobs failed[^]*"troupe job retry ${id}"`));
    const again = await project.cli("job", "retry", id);
    assert.equal(again.code, 1);
    assert.match(again.stderr, /Retrying 2 of the 3 jobs[^]*failed in attempt 2: Error: fault 2[^]*1 of 3 jobs failed/);

    const member = await project.cli("job", "retry", `${id}_2`);
    assert.equal(member.stdout, "3\n");
    assert.deepEqual(member.stderr.match(/attempt \d runs/g), ["attempt 3 runs"]);
    assert.deepEqual(await project.json("job", "result", id), [1, 2, 3]);
    assert.equal((await project.json("job", "report", id, "--attempt", "2")).error.message, "fault 2");
    assert.match((await project.error("job", "report", id)).message, new RegExp(`report ${id}_1 --attempt 1`));
  });

  it("shows each attempt of a job that is retried by itself", async () => {
    const { stdout, stderr } = await run("flaky", '{"failures": 1}', "--retries", "1", "--backoff-initial-s", "0");
    assert.equal(stdout, "2\n");
    assert.deepEqual(stderr.match(/attempt \d runs/g), ["attempt 1 runs", "attempt 2 runs"]);
    assert.match(stderr, /\[troupe\]/);
  });

  it("takes --env-file from the current folder, and waits for each --after", async () => {
    const args = ["job", "run", "work.js:flavour", "--env-file", ".env.test"];
    const first = await project.startCli(args, { cwd: project.path("sub") }).ended;
    assert.equal(first.stdout, "mint\n");
    const broken = (await run("own", "--detach")).stdout.trim();
    const { stderr } = await run("flavour", "--after", broken, "--after", idIn(first.stderr));
    assert.match(stderr, new RegExp(`error: .*dependency ${broken} failed: Error: Raise "timeoutMin"`));
    const retried = await project.cli("job", "retry", broken, "--detach");
    assert.match(retried.stderr, new RegExp(`queued again too: ${idIn(stderr)}`));
  });
});
