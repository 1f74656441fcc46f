import assert from "node:assert/strict";
import { findExports } from "../../runtime/code/find-exports";

describe("finding exports by parsing", () => {
  function check(title: string, source: string, expected: string[], file = "a.ts") {
    it(title, () => {
      const found = findExports(source, file).map(
        ({ kind, name, parameters }) => `${kind} ${name}(${parameters.texts.join(", ")})`,
      );
      assert.deepEqual(found, expected);
    });
  }

  check("finds classes and functions", "export class A {} export async function b(x: number, y = 2) {}", [
    "class A()",
    "function b(x: number, y = 2)",
  ]);
  check("finds constants", "export const a = (x) => x, B = class {}, n = 3;", ["function a(x)", "class B()"]);
  check("follows export lists and renames", "class A {} const b = A; export { A as C, b };", [
    "class C()",
    "class b()",
  ]);
  check("finds a default class", "export default class { constructor(private size: number) {} }", [
    "class default(size: number)",
  ]);
  check("allows for an inherited constructor", "export class A extends B {}", ["class A(...args)"]);
  check("finds a default app", "const app = new Hono(); export default app;", ["object default()"]);
  check("finds an object that serves", "export default { fetch() {} } satisfies Handler;", ["object default()"]);
  check(
    "skips what cannot run",
    "export type T = 1; export interface I {} export abstract class A {} export declare class D {}",
    [],
  );
  check("skips re-exports", 'export { A } from "./a"; export * from "./b";', []);
  check("is not fooled by comments and strings", '// export class A {}\nconst s = "export class B {}";', []);
  check("counts an overloaded function once", "export function f(a: 1): void; export function f(a) {}", [
    "function f(a)",
  ]);
  check(
    "reads decorators, generics and using",
    "@a export class A<T> {} export const f = async <T>(x: T) => { using y = x; };",
    ["class A()", "function f(x: T)"],
  );
  check("reads JSX", "export const Page = () => <p />;", ["function Page()"], "a.tsx");
  check(
    "reads CommonJS",
    "class A {} module.exports = { A, b(x) {} }; exports.c = function () {};",
    ["class A()", "function b(x)", "function c()"],
    "a.cjs",
  );

  it("lists the methods that can be called", () => {
    const [found] = findExports(
      "\nexport class A { add(n: number) {} sub = (m) => m; get x() { return 1 } static s() {} #p() {} }",
      "a.ts",
    );
    assert.equal(found!.line, 2);
    assert.deepEqual(found!.methods, [
      { name: "add", parameters: { texts: ["n: number"], overloads: [] } },
      { name: "sub", parameters: { texts: ["m"], overloads: [] } },
    ]);
  });
});
