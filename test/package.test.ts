import assert from "node:assert/strict";
import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Project, REPOSITORY } from "./support/project";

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

  it("has no broken link in its documentation", () => {
    const pages = ["README.md", ...readdirSync(join(REPOSITORY, "docs")).map((name) => join("docs", name))].filter(
      (page) => page.endsWith(".md"),
    );
    const links = pages.flatMap((page) =>
      [...readFileSync(join(REPOSITORY, page), "utf8").matchAll(/\]\(([^):#]+)(#[^)]*)?\)/g)].map(([, path]) =>
        join(dirname(page), path!),
      ),
    );
    assert.ok(links.length > 5);
    assert.deepEqual(
      links.filter((path) => !existsSync(join(REPOSITORY, path))),
      [],
    );
  });
});
