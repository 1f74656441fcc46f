import assert from "node:assert/strict";
import {
  actorRank,
  byFit,
  deployRank,
  type Fit,
  jobRank,
  stageRank,
} from "../../extension/commands/prompts/export-fit";
import { findExports, type FoundExport } from "../../runtime/code/find-exports";

describe("how well an export fits a command", () => {
  const LIBRARY: Record<string, string> = {
    "./base": "export default abstract class { fetch(request: Request) {} } export class Job { run() {} }",
    "./index": 'export { default as Base } from "./base"; export * from "./base";',
    "./circle": 'export * from "./circle";',
    "./broken": "export class {{",
  };
  const readImport = (file: string) => (file in LIBRARY ? { file: `${file}.ts`, text: LIBRARY[file]! } : undefined);

  function check(rank: (found: FoundExport) => Fit, source: string, expected: "fits" | "absent" | RegExp) {
    it(`${rank.name}: ${source}`, () => {
      const [found] = findExports(source, "a.ts", readImport);
      const fit = found && rank(found);
      if (expected instanceof RegExp) assert.match(typeof fit === "object" ? fit.reason : "", expected);
      else assert.equal(typeof fit, expected === "fits" ? "number" : "undefined");
    });
  }

  check(deployRank, "export class A { fetch(request: Request) {} }", "fits");
  check(deployRank, "export class A { fetch = app.fetch }", "fits");
  check(deployRank, "export class A { constructor() { this.fetch = app.fetch } }", "fits");
  check(deployRank, "export class A { get fetch() { return app.fetch } }", "fits");
  check(deployRank, "class B { fetch() {} } export class A extends B {}", "fits");
  check(deployRank, 'import Base from "./base"; export class A extends Base {}', "fits");
  check(deployRank, 'import { Base as B } from "./index"; export class A extends B {}', "fits");
  check(deployRank, "export class A extends Hono {}", "fits");
  check(deployRank, 'export const api = new Hono().get("/", home);', "fits");
  check(deployRank, "const app = new Hono(); export default app;", "fits");
  check(deployRank, "export default { fetch: app.fetch };", "fits");
  check(deployRank, "export default (request: Request) => {};", "fits");
  check(deployRank, "export class A { add() {} static fetch() {} }", /no fetch method, so/);
  check(deployRank, "export class A extends Error {}", /no fetch method, so/);
  check(deployRank, 'import { B } from "./circle"; export class A extends B {}', /that Troupe can see/);
  check(deployRank, 'import { B } from "./broken"; export class A extends B {}', /that Troupe can see/);
  check(deployRank, "export default defineConfig({});", /that Troupe can see/);
  check(deployRank, "export class Users { fetch(id: string) {} }", /does not take a Request/);
  check(deployRank, "export function total(requests: Request[]) {}", /does not take a Request/);
  check(deployRank, "export function handle(req, res) {}", /must return one/);
  check(deployRank, "export function fit(rate: number) {}", "absent");

  check(actorRank, "export class A { add() {} }", "fits");
  check(actorRank, "export class A { state = {}; fetch() {} }", "fits");
  check(actorRank, "export class A { fetch() {} }", /as a service does/);
  check(actorRank, "export class Oops extends Error {}", /no methods/);

  check(jobRank, 'import * as all from "./index"; export class A extends all.Job {}', "fits");
  check(jobRank, "export class A { constructor(n: number) {} run() {} }", /constructor/);
  check(jobRank, "export function serve(request: Request) {}", /takes a Request/);
  check(jobRank, "export class A { add() {} }", "absent");

  check(stageRank, "export class A { onStart() {} score(rows) {} }", "fits");
  check(stageRank, "export class A { a() {} b() {} }", /neither/);
  check(stageRank, "export function fit(rate: number) {}", /array of rows/);

  it("puts what fits before the open file's poor fits", () => {
    const poorAndOpen = { fit: { rank: 0, reason: "" }, isInOpenFile: true };
    const best = { fit: 0, isInOpenFile: false };
    const open = { fit: 1, isInOpenFile: true };
    assert.deepEqual([poorAndOpen, best, open].sort(byFit), [open, best, poorAndOpen]);
  });
});
