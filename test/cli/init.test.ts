import assert from "node:assert/strict";
import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Project, REPOSITORY } from "../support/project";
import { until } from "../support/wait";

describe("troupe init", () => {
  it("gives a bare folder a sample that type-checks, and an SDK that plain Node can load", async () => {
    await using project = new Project();
    await project.json("init", "--sample");
    project.write({
      "wrong.ts": `import { connect } from "troupe"; import { Counter } from "./counter";
        await (await (await connect()).actors.spawn(Counter)).add("one");`,
      "subpaths.ts": `import { Batcher } from "troupe/data"; import { batched } from "troupe/serve";
        export const sized = new Batcher({ batchSize: 2 }), doubled = batched((items: number[]) => items);`,
      "plain.mjs": `import { connect } from "troupe"; import { Batcher } from "troupe/data"; console.log(typeof connect, typeof Batcher);`,
    });
    const { stdout } = await project.startNode([join(REPOSITORY, "node_modules", "typescript", "bin", "tsc")]).ended;
    assert.match(stdout, /^wrong\.ts.*'string' is not assignable to parameter of type 'number \| .*\n$/);
    assert.equal((await project.startNode(["plain.mjs"]).ended).stdout, "function function\n");
    assert.match((await project.error("init", "--sample")).message, /exists/);

    rmSync(project.path("node_modules"), { recursive: true });
    await project.json("start");
    await until(() => project.has("node_modules/troupe/package.json"));
  });

  it("replaces nothing of the user's, an installed Troupe included", async () => {
    const files = {
      "troupe.json": "{ }",
      "tsconfig.json": "{ }",
      "node_modules/troupe/package.json": '{"name": "troupe"}',
    };
    await using project = new Project(files);
    assert.deepEqual(await project.json("init"), { written: [] });
    for (const [name, content] of Object.entries(files)) assert.equal(project.read(name), content);
  });
});

describe("a project that has been moved", () => {
  it("reports and reruns its old jobs in the new place", async () => {
    await using project = new Project({
      "before/job.ts": `export default function () { throw new Error("in " + process.cwd()); }`,
    });
    const cli = (folder: string, ...args: string[]) =>
      project.startCli(["--json", ...args], { cwd: project.path(folder) }).ended;
    await cli("before", "job", "run", "job.ts");
    await cli("before", "stop");
    renameSync(project.path("before"), project.path("after"));
    assert.equal(
      JSON.parse((await cli("after", "job", "report", "job-1")).stdout).frames[0].file,
      project.path("after", "job.ts"),
    );
    assert.match((await cli("after", "job", "rerun", "job-1", "--frozen")).stdout, /Error: in \S*after /);
    await cli("after", "stop");
  });
});
