import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { Project, REPOSITORY } from "../support/project";

describe("the project as it is published", () => {
  it("runs its sample, twice", async () => {
    await using project = new Project();
    cpSync(join(REPOSITORY, "examples", "quickstart"), project.root, {
      recursive: true,
      filter: (path) => !path.includes(".troupe"),
    });
    for (const total of [42, 84]) {
      const { stdout, stderr } = await project.cli("run", "main.ts");
      const expected = `hits.add\\(2\\) = ${total}\n.*words: 6, longest: 'world'.*\n.*'pricing' \\] \\[ 'home'.*\n.*slope: 3 `;
      assert.match(stdout + stderr, new RegExp(expected));
    }
  });
});
