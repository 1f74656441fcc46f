import assert from "node:assert/strict";
import { checkCases } from "../../runtime/code/check-cases";

const ROW = { rate: 0.1, depth: 2 };

function check(source: string, calls: unknown[][], file = "/a.ts") {
  return checkCases(`export ${source}`, { file, exportName: "f" }, calls);
}

function verdict(source: string, calls: unknown[][], file?: string) {
  const mismatch = check(source, calls, file);
  if (!mismatch) return "runs";
  return mismatch.isCertain ? "refused" : "warned";
}

describe("the check of a sweep's cases", () => {
  const cases: [source: string, args: unknown[], expected: string][] = [
    ["function f(rate, depth) { return g(rate, depth); }", [ROW], "refused"],
    ["const f = async (rate: number, depth: number) => g(rate)", [ROW], "refused"],
    ["class f { run(rate, depth) {} }", [ROW], "refused"],
    ["class f { run = (rate = 1, depth = 2) => 0 }", [ROW], "refused"],
    ["class Base { run(rate, depth) {} }; export class f extends Base {}", [ROW], "refused"],
    ["function f(data, rate, depth) {}", ["a.csv", ROW], "refused"],
    ["function f(data, rate, depth) {}", [ROW], "refused"],
    ["function f(rate: Rate, depth: Depth) {}", [ROW], "refused"],
    ["function f(learningRate, maxDepth) {}", [{ "Learning rate": 1, max_depth: 2 }], "refused"],
    ["function f(rate: number) {}", [ROW], "refused"],
    ["const f = (rate) => rate * 2", [ROW], "refused"],
    ["const f = (n) => Math.sqrt(n)", [ROW], "refused"],
    ["function f({ rate, depth }) {}", [0.1], "refused"],
    ["function f({ learningRate = 1 }: { learningRate?: number }) {}", [{ learning_rate: 2 }], "warned"],
    ["function f({ rate, depth }) {}", [0.1, 2], "refused"],

    ["const f = (rate) => g(rate)", [ROW], "warned"],
    ["const f = (x: string) => x", [ROW], "warned"],
    ["function f(row, depth) { g(row); }", [ROW], "warned"],
    ["function f({ rate, layers }) {}", [ROW], "warned"],
    ["function f({ rate }: { rate: string }) {}", [ROW], "warned"],
    ["function f(values: number[]) {}", [1, 2, 3], "warned"],

    ["function f(row) { return g(row); }", [ROW], "runs"],
    ["function f({ rate, depth, seed = 1 }) {}", [ROW], "runs"],
    ["function f({ rate, depth, seed }: Case) {}", [ROW], "runs"],
    ["function f(data, { rate, depth }) {}", ["a.csv", ROW], "runs"],
    ["function f(rate, depth) { return rate * depth; }", [0.1, 2], "runs"],
    ["function f(rate: Case) { return g(rate); }", [ROW], "runs"],
    ["const f = (rate) => rate.rate * rate.depth", [ROW], "runs"],
    ["function f(rate, depth) { const { rate: r } = rate; }", [ROW], "runs"],
    ["function f(row, rate = row.rate, depth = row.depth) {}", [ROW], "runs"],
    ["function f(x) { return typeof x === 'number' ? x * 2 : g(x); }", [ROW], "runs"],
    ["function f(x) { return g(x).map(({ x }) => x * 2); }", [ROW], "runs"],
    ["function f(...args) {}", [ROW], "runs"],
    ["function f() {}", [ROW], "runs"],
    ["function f(day: Date) {}", [new Date()], "runs"],
    ["function f(c: Case): void; export function f(rate, depth?) {}", [ROW], "runs"],
    ["const f = wrap((rate, depth) => 0)", [ROW], "runs"],
    ["function f(rate, depth) {", [ROW], "runs"],
  ];
  for (const [source, args, expected] of cases) {
    it(`${expected}: ${source} with ${JSON.stringify(args)}`, () => assert.equal(verdict(source, [args]), expected));
  }

  it("names the cause and the next step, and no value", () => {
    assert.equal(
      check("function f(key = 'hunter2', rate, depth) {}", [["secret", ROW]], "/a.js")?.text,
      "f(key, rate, depth) would get the whole object { rate, depth } as rate, and nothing as depth. " +
        "Write it as f(key, { rate, depth }), or give the values one by one, as a row that is a JSON array does.",
    );
  });

  it("lets a sweep run in which only some cases are wrong", () => {
    const mismatch = check("function f(rate, depth) {}", [[0.1, 2], [ROW]]);
    assert.deepEqual([mismatch?.isCertain, mismatch?.text.slice(0, 15)], [false, "In 1 of 2 cases"]);
  });
});
