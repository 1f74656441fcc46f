import assert from "node:assert/strict";
import { looksLikeData } from "../../extension/commands/prompts/data-files";

describe("the files that are offered as data", () => {
  it("include JSON, but no settings and no failed rows", () => {
    const data = ["cases.json", "data/packages.json", "a.csv", "package.jsonl"];
    const others = ["package.json", "a/tsconfig.base.json", "troupe.json", ".eslintrc.json", "out.errors.jsonl"];
    assert.deepEqual([...data, ...others].filter(looksLikeData), data);
  });
});
