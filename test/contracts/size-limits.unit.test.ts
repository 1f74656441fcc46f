import assert from "node:assert/strict";
import { parseJsonInput } from "../../runtime/base/json-input";
import { encodeValue } from "../../runtime/contracts/values/value-writer";
import { range } from "../support/rows";

describe("a value with a limit on its size", () => {
  const limitOf = (maxBytes: number) => ({ maxBytes, refusal: () => new Error("too large") });
  const values = {
    small: [1, "two"],
    "one large buffer": new Uint8Array(300_000).fill(7),
    "many small parts": range(0, 50_000).map((index) => ({ index, text: "ünï€" })),
  };
  for (const [title, value] of Object.entries(values)) {
    it(`is taken at exactly the limit, and refused one byte past it: ${title}`, () => {
      const whole = encodeValue(value, "value");
      assert.throws(() => encodeValue(value, "value", limitOf(whole.length - 1)), /too large/);
      assert.ok(Buffer.from(encodeValue(value, "value", limitOf(whole.length))).equals(whole));
    });
  }
});

describe("JSON that is not valid", () => {
  it("has a problem, however deep it is", () => {
    assert.equal(parseJsonInput("[".repeat(1e5)).problem?.text, "too many levels of nesting");
    assert.deepEqual(parseJsonInput("[1,\n2 3]").problem, { line: 2, column: 3, text: "comma expected" });
  });
});
