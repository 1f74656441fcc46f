import assert from "node:assert/strict";
import { checkArguments } from "../../runtime/code/check-arguments";
import { findExports } from "../../runtime/code/find-exports";

describe("checking arguments against the parameters as written", () => {
  /** `expected` ends with "?" where the mismatch is not certain. */
  function checkSource(source: string, args: unknown[], expected?: string) {
    it(`${JSON.stringify(args)} for ${source.replace(/\s+/g, " ")}`, () => {
      const mismatch = checkArguments(findExports(source, "a.ts")[0]!.parameters, args);
      assert.equal(mismatch && mismatch.text.slice(0, -1) + (mismatch.isCertain ? "" : "?"), expected);
    });
  }
  const check = (parameters: string, args: unknown[], expected?: string) =>
    checkSource(`export function f(${parameters}) {}`, args, expected);

  check("n: number", [], "n is missing");
  check("n: number", [5]);
  check("a: number, b: string", [1], "b is missing");
  check("n", [], "n is missing?");
  check("n?: number, m = 2, o: string | undefined, ...rest: number[]", []);
  check("a = 1, b: number", [1], "b is missing");
  check("this: Window, n: number", [1]);
  check("thisOne: number", [], "thisOne is missing");
  check("{ a, b }", [], "{ a, b } is missing");
  check("{ a = 1 }", [], "{ a = 1 } is missing");
  check("{ a }: { a?: number } = {}", []);
  check("done: () => void", [], "done is missing");

  check("n: number", [1, 2], "too many, since it takes at most 1 and is given 2");
  check("", [1], "too many, since it takes none and is given 1?");
  check("...all", [1, 2, 3]);

  check("n: number", ["5"], "n must be a number, not a string");
  check("n?: number", [null], "n must be a number, not null");
  check("n: number | null", [null]);
  check("n: number | undefined", ["5"], "n must be a number, not a string");
  check("id: number | string", [true], "id fits none of its types");
  check("text: string, on: boolean", ["a", "true"], "on must be true or false, not a string");
  check("n = 1", ["5"], "n is a string, but its default is a number?");
  check('mode: "a" | "b"', ["c"], 'mode must be one of "a", "b"');
  check("sign: 1 | -1", [-1]);
  check("xs: readonly number[]", [1], "xs must be an array, not a number");
  check("xs: Array<number>", [[1, "2"]], "xs[1] must be a number, not a string");
  check("a: string, ...xs: number[]", ["a", 1, "2"], "xs[1] must be a number, not a string");
  check("o: {\n rate: number // per step\n steps?: number\n}", [{}], 'o is missing "rate"');
  check("o: { rate: number }", [{ rate: "1" }], "o.rate must be a number, not a string");
  check("when: Date", ["2020-01-01"], "when must be a Date, which JSON cannot give");
  check("when: Date, pin: number, port = 1", ["[kept]", "[masked]", "[kept]"]);
  check("id: UserId, any: any, key: keyof T, url = 'http://a'", [1, null, "a", "b"]);

  checkSource("export class A { constructor(private readonly size: number) {} }", [], "size is missing");
  checkSource("export class A { constructor(@Inject() private size = 1) {} }", []);
  checkSource("class B { constructor(size: number) {} } export class A extends B {}", [], "size is missing");
  checkSource("export class A extends Unknown {}", [1, 2]);

  const overloaded =
    "export function f(a: string); export function f(x: number, y: number); export function f(...all) {}";
  checkSource(overloaded, ["a"]);
  checkSource(overloaded, [1, 2]);
  checkSource(overloaded, [], "a is missing");
  checkSource(overloaded, [1, "2"], "y must be a number, not a string");
  checkSource("export class A { constructor(); constructor(n: number); constructor(n: any) {} }", []);
});
