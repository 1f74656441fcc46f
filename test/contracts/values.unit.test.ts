import assert from "node:assert/strict";
import fc from "fast-check";
import { ActorDiedError, troupeError } from "../../runtime/contracts/errors/errors";
import { sendableThrown } from "../../runtime/contracts/values/thrown";
import { decodeValue } from "../../runtime/contracts/values/value-reader";
import { encodeValue } from "../../runtime/contracts/values/value-writer";
import { anyValue } from "../support/arbitraries";

const trip = (value: unknown): any => decodeValue(encodeValue(value, "value"));

describe("the value codec", () => {
  it("carries whatever structuredClone carries, as it does", () => {
    fc.assert(
      fc.property(anyValue, (value) => assert.deepEqual(trip(value), structuredClone(value))),
      { numRuns: 2000 },
    );
  });

  const intact = {
    "negative zero": -0,
    "a number past 32 bits": 2 ** 32,
    "a lone surrogate": "a\ud800b",
    "long text in several scripts": "é漢😀".repeat(50_000),
    "a Buffer": Buffer.from("bytes"),
    "a URL": new URL("https://example.com/a?b=1#c"),
    "a regular expression": /a\/b/giu,
    "an array with a named property": Object.assign([1, 2], { index: 7 }),
    "a key named __proto__": JSON.parse('{"__proto__": {"polluted": true}}'),
    "a DataView": new DataView(new Uint8Array([1, 2, 3]).buffer),
    "an ArrayBuffer": new Uint8Array([1, 2, 3]).buffer,
  };
  for (const [name, value] of Object.entries(intact)) it(`keeps ${name}`, () => assert.deepEqual(trip(value), value));

  it("keeps cycles and shared parts", () => {
    const shared = { n: 1 };
    const root: any = { a: shared, list: [shared], map: new Map([[shared, new Set([shared])]]) };
    root.self = root;
    const copy = trip(root);
    assert.equal(copy.self, copy);
    assert.equal(copy.a, copy.list[0]);
    assert.ok(copy.map.get(copy.a).has(copy.a));
  });

  it("sends only a view's own bytes, into memory of their own", () => {
    const copy = trip(new Float64Array([1, 2, 3, 4]).subarray(1, 3));
    assert.deepEqual(new Float64Array(copy.buffer), new Float64Array([2, 3]));
  });

  it("turns a class instance into plain data", () => {
    class Point {
      x = 1;
      length() {}
    }
    assert.deepEqual(trip(new Point()), { x: 1 });
  });

  it("keeps an error's class, name, code, cause, fields and stack", () => {
    class QuotaError extends RangeError {
      override name = "QuotaError";
      code = "E_QUOTA";
      used = new Map([["cpu", 3n]]);
    }
    const error = new QuotaError("too much", { cause: new AggregateError([new TypeError("inner")], "several") });
    const { failed: copy } = trip({ failed: error });
    assert.ok(copy instanceof RangeError);
    assert.deepEqual(
      [copy.name, copy.message, copy.stack, { ...copy }],
      [error.name, error.message, error.stack, { ...error }],
    );
    assert.ok(copy.cause instanceof AggregateError && copy.cause.errors[0] instanceof TypeError);
    assert.ok(trip(troupeError("ACTOR_DIED", "gone")) instanceof ActorDiedError);
  });

  const refused = {
    "value.a[1].onDone is a function": { a: [0, { onDone() {} }] },
    'value["a b"] is a symbol': { "a b": Symbol() },
    'value.get("key").later is a Promise': new Map([["key", { later: Promise.resolve() }]]),
    "value[0] is a WeakMap": [new WeakMap()],
    "value.reply is a Response": { reply: new Response() },
    "value.signal is an AbortSignal": { signal: new AbortController().signal },
  };
  for (const [message, value] of Object.entries(refused)) {
    it(`refuses with "${message}", and works on afterwards`, () => {
      assert.throws(
        () => trip(value),
        (error: any) => error.code === "NOT_SENDABLE" && error.message.startsWith(message),
      );
      assert.deepEqual(trip({ fine: [1] }), { fine: [1] });
    });
  }

  it("refuses nesting that would overflow the reader's stack", () => {
    let value: unknown = 0;
    for (let level = 0; level < 100_000; level++) value = [value];
    assert.throws(() => trip(value), /nested more than 1000 levels/);
  });

  it("describes a field of an error that cannot travel, rather than lose the error", () => {
    const copy = trip(sendableThrown(Object.assign(new TypeError("failed"), { code: "E", retry() {} })));
    assert.deepEqual([copy.message, copy.code, copy.retry], ["failed", "E", "[Function: retry]"]);
  });

  it("lets a getter encode another value meanwhile", () => {
    const value = {
      before: "a",
      get inner() {
        return trip({ deep: "b" });
      },
      after: "c",
    };
    assert.deepEqual(trip(value), { before: "a", inner: { deep: "b" }, after: "c" });
  });

  it("throws on data that is cut short", () => {
    const bytes = encodeValue({ text: "hello", list: [1.5, new Date(0)] }, "value");
    for (let length = 0; length < bytes.length; length++)
      assert.throws(() => decodeValue(bytes.slice(0, length)), RangeError);
  });
});
