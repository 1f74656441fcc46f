import assert from "node:assert/strict";
import { readdirSync, utimesSync } from "node:fs";
import { Project } from "../support/project";
import { until } from "../support/wait";

describe("tidying the state folder", () => {
  it("removes an old bundle, unless a program that has outlived the runtime still calls it", async () => {
    await using project = new Project({ "used.ts": "export default () => 1;", "spent.ts": "export default () => 2;" });
    const used = (await project.connect()).remote("used.ts");
    await used();
    const bundles = () => readdirSync(project.path(".troupe", "bundles"));
    const kept = bundles();
    await project.run(`import { connect } from "troupe"; console.log(await (await connect()).remote("spent.ts")());`);
    assert.ok(bundles().length > kept.length);

    await project.json("stop");
    for (const name of bundles()) utimesSync(project.path(".troupe", "bundles", name), 0, 0);
    await project.json("start");
    await until(() => bundles().length <= kept.length);
    assert.deepEqual([bundles(), await used()], [kept, 1]);
  });
});
