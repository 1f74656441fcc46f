import assert from "node:assert/strict";
import { KeptArguments } from "../../extension/commands/prompts/kept-arguments";
import { parseArguments } from "../../runtime/base/json-input";
import { HANDLE_REF } from "../../runtime/contracts/values/handle-ref";

const accept = (kept: KeptArguments, text = kept.text) => kept.restore(parseArguments(text) as unknown[]);

describe("the arguments that something has now", () => {
  const cycle: Record<string, unknown> = {};
  cycle.self = cycle;
  const cases: [title: string, args: unknown[], text: string, parameters?: string[]][] = [
    ["JSON", [1, "a", null, { b: [true] }, 2 ** 60], `[1, "a", null, {"b":[true]}, 1152921504606847000]`],
    ["collections", [new Map([[1, 2]]), new Map(), new Set([1])], `["[kept Map]", "[kept Map 2]", "[kept Set]"]`],
    ["a nested date", [{ from: new Date(5), n: 1 }], `[{"from":"[kept Date]","n":1}]`],
    ["odd primitives", [undefined, NaN, 1n], `["[kept undefined]", "[kept NaN]", "[kept bigint]"]`],
    ["a handle", [{ [HANDLE_REF]: { kind: "actor" } }], `["[kept handle]"]`],
    ["bytes and holes", [new Uint8Array(2), new Array(2)], `["[kept Uint8Array]", "[kept Array]"]`],
    ["a cycle", [cycle], `[{"self":"[kept Object]"}]`],
    ["a long value", ["x".repeat(5000), 1], `["[kept long value]", 1]`],
    ["text that looks like a stand-in", ["[kept Map]", new Map()], `["[kept text]", "[kept Map]"]`],
    ["a secret parameter", ["s3", 9], `["[masked]", 9]`, ["private apiKey: string", "maxTokens = 1"]],
    ["a secret key", [{ user: "u", password: "p" }], `[{"user":"u","password":"[masked]"}]`],
    ["a secret header", [[["Authorization", "x"]]], `[[["Authorization","[masked]"]]]`],
    ["a password in a URL", ["pg://u:p@db/x"], `["[masked]"]`],
    ["the value of a secret variable", ["Bearer hunter2!"], `["[masked]"]`],
  ];
  for (const [title, args, text, parameters] of cases) {
    it(`show and keep ${title}`, () => {
      const kept = new KeptArguments(args, parameters, { API_TOKEN: "hunter2!" });
      assert.equal(kept.text, text);
      assert.deepEqual(accept(kept), args);
    });
  }

  it("keep what is left or moved, and take what is typed in place of a stand-in", () => {
    const kept = new KeptArguments([new Date(5), { token: "old", limit: 1 }, new Map()]);
    const typed = `[{"token": "[masked]", "limit": 2}, "[kept Date]", {}]`;
    assert.deepEqual(accept(kept, typed), [{ token: "old", limit: 2 }, new Date(5), {}]);
  });
});
