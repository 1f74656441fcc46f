import assert from "node:assert/strict";
import fc from "fast-check";
import { jsonOrText } from "../../../../runtime/contracts/values/json";
import { keyText } from "../../../../runtime/views/entries";
import { decodeKey, encodeKey, encodePrefix, endOfPrefix } from "../../../../runtime/worker/actors/storage/entry-keys";
import { SortedKeys } from "../../../../runtime/worker/actors/storage/sorted-keys";
import { compareKeys, hasPrefix, keysOf } from "./keys";

const UNITS = [
  "\0",
  "\x01",
  "\x02",
  "a",
  "\x7f",
  "\x80",
  "ÿ",
  "\u07ff",
  "\u0800",
  "\ud83d",
  "\ude00",
  "\uffff",
  "\u{10ffff}",
];
const text = fc.string({ unit: fc.constantFrom(...UNITS), maxLength: 3 });
const number = fc.oneof(
  fc.integer({ min: -2, max: 11 }),
  fc.double({ noNaN: true }).map((value) => value + 0),
);
const key = keysOf(fc.oneof(text, number));
const encode = (given: unknown) => encodeKey(given, "The key");
const RUNS = { numRuns: 2000 };

describe("the keys of entries", () => {
  it("come back as they were written, also through the text in which they are shown", () => {
    const check = fc.property(key, (given) => {
      assert.match(encode(given), /^[^\u0100-\uffff]+$/);
      assert.deepEqual(decodeKey(encode(given)), given);
      assert.deepEqual(jsonOrText(keyText(given)), given);
    });
    fc.assert(check, RUNS);
    assert.equal(encode(-0), encode(0));
  });

  it("sort numbers as numbers, strings by code point and arrays element by element", () => {
    const check = fc.property(key, key, (a, b) => {
      assert.equal(encode(a) < encode(b), compareKeys(a, b) < 0);
      assert.equal(encode(a) === encode(b), compareKeys(a, b) === 0);
    });
    fc.assert(check, RUNS);
  });

  it("lie within the range of a prefix exactly if they begin with its characters or its whole elements", () => {
    const check = fc.property(
      key,
      fc.oneof(text, fc.array(fc.oneof(text, number), { maxLength: 1 })),
      (given, other) => {
        for (const prefix of typeof given === "number" ? [other] : [other, given, given.slice(0, -1)]) {
          const start = encodePrefix(prefix, "The prefix");
          assert.equal(encode(given) >= start && encode(given) < endOfPrefix(start), hasPrefix(given, prefix));
        }
      },
    );
    fc.assert(check, RUNS);
  });

  it("stay sorted in memory over many chunks", () => {
    const names = fc.sample(fc.nat(9999).map(String), 4000);
    const sorted = new SortedKeys();
    for (const name of names) sorted.add(name);
    const isDeleted = (name: string) => name > "3" && name < "6";
    for (const name of names.filter(isDeleted)) sorted.delete(name);
    const expected = [...new Set(names)].filter((name) => !isDeleted(name)).sort();
    for (const { start, end } of [{}, { start: "2", end: "7" }, { start: "4" }, { end: "4" }, { start: "a" }]) {
      const inRange = expected.filter((name) => name >= (start ?? "") && name < (end ?? "z"));
      assert.deepEqual([...sorted.within({ start, end })], inRange);
      assert.deepEqual([...sorted.within({ start, end, reverse: true })], inRange.reverse());
    }
  });
});
