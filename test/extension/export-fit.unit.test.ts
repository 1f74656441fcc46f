import assert from "node:assert/strict";
import { actorFit, byFit, deployFit, type Fit, jobFit, stageFit } from "../../extension/commands/prompts/export-fit";
import { findExports, type FoundExport } from "../../runtime/code/find-exports";

describe("how well an export fits a command", () => {
  const LIBRARY: Record<string, string> = {
    "./base": "export default abstract class { fetch(request: Request) {} } export class Job { run() {} }",
    "./index": 'export { default as Base } from "./base"; export * from "./base";',
    "./circle": 'export * from "./circle";',
    "./broken": "export class {{",
  };
  const readImport = (file: string) => (file in LIBRARY ? { file: `${file}.ts`, text: LIBRARY[file]! } : undefined);

  function check(fitOf: (found: FoundExport) => Fit | undefined, source: string, expected: "fits" | "absent" | RegExp) {
    it(`${fitOf.name}: ${source}`, () => {
      const [found] = findExports(source, "a.ts", readImport);
      const fit = found && fitOf(found);
      if (expected instanceof RegExp) assert.match(fit?.reason ?? "", expected);
      else assert.equal(fit ? (fit.reason ?? "fits") : "absent", expected);
    });
  }

  check(deployFit, "export class A { fetch(request: Request) {} }", "fits");
  check(deployFit, "export class A { fetch = app.fetch }", "fits");
  check(deployFit, "export class A { constructor() { this.fetch = app.fetch } }", "fits");
  check(deployFit, "export class A { get fetch() { return app.fetch } }", "fits");
  check(deployFit, "class B { fetch() {} } export class A extends B {}", "fits");
  check(deployFit, 'import Base from "./base"; export class A extends Base {}', "fits");
  check(deployFit, 'import { Base as B } from "./index"; export class A extends B {}', "fits");
  check(deployFit, "export class A extends Hono {}", "fits");
  check(deployFit, 'export const api = new Hono().get("/", home);', "fits");
  check(deployFit, "const app = new Hono(); export default app;", "fits");
  check(deployFit, "export default { fetch: app.fetch };", "fits");
  check(deployFit, "export default (request: Request) => {};", "fits");
  check(deployFit, "export class A { add() {} static fetch() {} }", /no fetch method, so/);
  check(deployFit, "export class A extends Error {}", /no fetch method, so/);
  check(deployFit, 'import { B } from "./circle"; export class A extends B {}', /that Troupe can see/);
  check(deployFit, 'import { B } from "./broken"; export class A extends B {}', /that Troupe can see/);
  check(deployFit, "export default defineConfig({});", /that Troupe can see/);
  check(deployFit, "export class Users { fetch(id: string) {} }", /does not take a Request/);
  check(deployFit, "export function total(requests: Request[]) {}", /does not take a Request/);
  check(deployFit, "export function handle(req, res) {}", /must return one/);
  check(deployFit, "export function fit(rate: number) {}", "absent");

  check(actorFit, "export class A { add() {} }", "fits");
  check(actorFit, "export class A { state = {}; fetch() {} }", "fits");
  check(actorFit, "export class A { fetch() {} }", /as a service does/);
  check(actorFit, "export class Oops extends Error {}", /no methods/);

  check(jobFit, 'import * as all from "./index"; export class A extends all.Job {}', "fits");
  check(jobFit, "export class A { constructor(n: number) {} run() {} }", /constructor/);
  check(jobFit, "export function serve(request: Request) {}", /takes a Request/);
  check(jobFit, "export class A { add() {} }", "absent");

  check(stageFit, "export class A { onStart() {} score(rows) {} }", "fits");
  check(stageFit, "export class A { a() {} b() {} }", /neither/);
  check(stageFit, "export function fit(rate: number) {}", /array of rows/);

  const SERVER = 'import express from "express"; express().listen(3000);';
  check(deployFit, SERVER, "fits");
  for (const fitOf of [actorFit, jobFit, stageFit]) check(fitOf, SERVER, "absent");

  it("puts what fits before the open file's poor fits", () => {
    const poorAndOpen = { fit: { grade: "unlikely" }, isInOpenFile: true } as const;
    const best = { fit: { grade: "best" }, isInOpenFile: false } as const;
    const open = { fit: { grade: "good" }, isInOpenFile: true } as const;
    assert.deepEqual([poorAndOpen, best, open].sort(byFit), [open, best, poorAndOpen]);
  });
});
