import assert from "node:assert/strict";
import { RANGES } from "../../../runtime/contracts/dashboard/activity";
import { greetedControl } from "../../support/control-client";
import { Project } from "../../support/project";
import { until } from "../../support/wait";

const SECRET = "sk-live-0123456789abcdef";
const FILES = {
  ".env": `API_KEY=${SECRET}`,
  "rows.jsonl": '{"n":1}\n'.repeat(25),
  "web.ts": `export class Web { fetch(request: Request) { if (request.url.endsWith("bad")) throw new Error("no"); return 1; } }
    export class Broken { constructor() { throw new Error("refused ${SECRET}"); } fetch() {} }`,
};

async function activityOf(project: Project, rangeMs?: number) {
  using control = await greetedControl(project);
  const { samples, events, warnings } = (await control.ask("dashboard.get", { sinceMs: 0, rangeMs })).result;
  const all = samples.flatMap(([, series]) => series);
  const totals = ["requests", "errors", "added", "finished"].map((key) =>
    all.reduce((sum, { values }) => sum + (values[key] ?? 0), 0),
  );
  return { totals, events: events.map(({ text }) => text).join("\n"), warnings };
}

describe("the history of a real runtime", () => {
  it("outlasts a kill, a stop and damage to its file, and holds no secret", async () => {
    await using project = new Project(FILES);
    const [{ url }] = (await project.json("deploy", "web.ts:Web")).applications;
    await project.json("batcher", "create", "rows", "--batch-size", "10");
    await project.json("batcher", "add", "rows", "rows.jsonl");
    await project.json("batcher", "next", "rows");
    for (const path of ["/a", "/b", "/bad"]) await (await fetch(url + path)).text();
    await until(async () => String((await activityOf(project)).totals) === "3,1,25,10");
    await project.error("deploy", "web.ts:Broken");
    // The history is saved in steps, and the lost replicas come before this event.
    const journal = ".troupe/history.journal";
    await until(() => project.has(journal) && project.read(journal).includes("could not be started"));

    await project.killRuntime();
    await project.json("start");
    await project.json("stop");
    await project.json("start");
    for (const { spanMs } of RANGES.slice(1)) {
      const { totals, events } = await activityOf(project, spanMs);
      assert.deepEqual(totals, [3, 1, 25, 10]);
      assert.match(events, /"Broken" could not be started.*refused[^]*The previous runtime .* crashed: it was killed/);
    }
    assert.ok(!project.read(".troupe/history.journal").includes(SECRET));

    await project.json("stop");
    project.write({ ".troupe/history.journal": "This is no journal." });
    await project.json("start");
    assert.match((await activityOf(project)).warnings.join(), /history is lost/);
    assert.match(project.read(".troupe/logs/runtime.log"), /history is lost/);
  });
});
