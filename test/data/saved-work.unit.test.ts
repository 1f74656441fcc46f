import assert from "node:assert/strict";
import { type CodeVersion, type SavedBlock, workOf } from "../../runtime/data/execute/saved-work";
import { describeResuming } from "../../runtime/views/pipelines";

const header = (version: CodeVersion) => ({ recipe: "recipe", seed: 0, ...version });
const CURRENT = header({ code: "bundle", sources: "text" });
const BLOCK: SavedBlock = { recut: { records: 5, unit: 1, maxBytes: 9 }, digest: "digest", bytes: 9, rows: 5 };

describe("the work of an interrupted write", () => {
  it("is of the same code if only the bundler has changed", () => {
    assert.equal(workOf([BLOCK], header({ code: "other", sources: "text" }), CURRENT).isCodeChanged, false);
    assert.equal(workOf([BLOCK], header({ code: "other", sources: "edited" }), CURRENT).isCodeChanged, true);
  });

  it("is kept if the first release did it, whose other bundle proves no change", () => {
    const earlier = header({ code: "other" });
    assert.equal(
      describeResuming(workOf([BLOCK], earlier, CURRENT)),
      "Resuming after 5 rows, which an interrupted write had done. The code may have changed since.",
    );
    const later = { ...BLOCK, madeBy: { code: "third", sources: "edited" } };
    assert.equal(workOf([BLOCK, later], earlier, CURRENT).isCodeChanged, true);
    assert.equal(workOf([BLOCK], header({ code: "bundle" }), CURRENT).isCodeChanged, false);
  });
});
