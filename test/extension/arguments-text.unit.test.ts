import assert from "node:assert/strict";
import { argumentsText, mayHoldSecret, readArguments } from "../../extension/commands/prompts/arguments-text";
import { StandIns } from "../../extension/commands/prompts/stand-ins";
import { HANDLE_REF } from "../../runtime/contracts/values/handle-ref";

/** Shows the arguments, and reads what the user makes of that text. */
function edit(args: unknown[], typed: string) {
  const standIns = new StandIns();
  argumentsText(args, ["...values"], standIns);
  return readArguments(typed, standIns);
}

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
    ["a password in a URL", ["pg://u:p@db/x"], `["pg://u:[masked]@db/x"]`],
    ["text, if the source does not parse", ["s3", 9, ["k"]], `["[masked]", 9, "[masked 2]"]`, []],
    ["text for an inherited constructor", ["s3"], `["[masked]"]`, ["...args"]],
    ["a secret variable beside a password", ["pg://u:p@db/hunter2!"], `["[masked]"]`],
    ["the value of a secret variable", ["Bearer hunter2!"], `["[masked]"]`],
  ];
  for (const [title, args, text, parameters = ["...values"]] of cases) {
    it(`show and keep ${title}`, () => {
      const standIns = new StandIns({ API_TOKEN: "hunter2!" });
      assert.equal(argumentsText(args, parameters, standIns), text);
      assert.deepEqual(readArguments(text, standIns), { value: args });
    });
  }

  it("keep what is left or moved, and take what is typed in place of a stand-in", () => {
    const args = [new Date(5), { token: "old", limit: 1 }, new Map()];
    const typed = `[{"token": "[masked]", "limit": 2}, "[kept Date]", {}]`;
    assert.deepEqual(edit(args, typed), { value: [{ token: "old", limit: 2 }, new Date(5), {}] });
  });

  it("keep a password through an edit of the URL around it", () => {
    assert.deepEqual(edit(["pg://u:$&p@db/x"], `["pg://u:[masked]@other/x?ssl=1"]`), {
      value: ["pg://u:$&p@other/x?ssl=1"],
    });
  });

  it("never take a stand-in for a value", () => {
    assert.match(edit([{ token: "a" }], `["[masked 2]"]`).problem!, /stands for nothing/);
    assert.match(edit([new Date(5)], `["[kept Date]!"]`).problem!, /cannot be part of a text/);
  });

  it("are not remembered if they may hold a secret", () => {
    assert.equal(mayHoldSecret(`["a", 1]`, ["name", "size"]), false);
    assert.equal(mayHoldSecret(`[1]`, []), false);
    assert.equal(mayHoldSecret(`["a"]`, ["apiKey"]), true);
    assert.equal(mayHoldSecret(`["a"]`, []), true);
  });
});
