import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { targetProblem } from "../../extension/problems/check-target";
import { declaredTargets } from "../../runtime/code/config-targets";
import { outlineExports } from "../../runtime/code/export-outline";
import { SourceModule } from "../../runtime/code/source-module";
import { scratchFolder } from "../support/scratch-folder";

describe("a target of troupe.json", () => {
  const outlineOf = async (file: string) => outlineExports(new SourceModule(readFileSync(file, "utf8"), file));

  function check(
    source: string,
    text: string,
    kind: "actor" | "family" | "application" | "schedule",
    expected?: RegExp,
  ) {
    it(`${expected ? "is marked" : "is not marked"} as the ${kind} "${text}" of ${source}`, async () => {
      using folder = scratchFolder();
      writeFileSync(join(folder.path, "model.ts"), source);
      const problem = await targetProblem({ text, entry: { kind, name: "a" } }, folder.path, outlineOf);
      if (expected) assert.match(problem ?? "", expected);
      else assert.equal(problem, undefined);
    });
  }

  check("export class Model {}", "model.ts:Modle", "actor", /no export "Modle".*Did you mean "Model"\?/);
  check("export class Model {}", "model.ts", "actor", /no default export.*model\.ts:Model/);
  check("export class Model {}", "modle.ts:Model", "actor", /no file modle\.ts.*Did you mean "model\.ts"\?/);
  check("export class Model {}", "model:Model", "actor", /Did you mean "model\.ts"\?/);
  check("export class Model {}", "model.ts/a.ts:Model", "actor", /no file model\.ts\/a\.ts/);
  check("export class Model {}", "model.ts:", "actor", /is not a target/);
  check("export function room() {}", "model.ts:room", "family", /is a function, so it cannot be a family/);
  check("class Model {}", "model.ts:Model", "actor", /exports nothing/);
  check("express().listen(3000);", "model.ts", "actor", /exports nothing/);
  check("express().listen(3000);", "model.ts:app", "application", /no export "app"/);
  check("export const app = express();", "model.ts", "application", /no default export.*model\.ts:app/);
  check('export { A } from "./a";', "model.ts:B", "actor", /no export "B"/);
  check("export function run() {}", "model.ts:run", "actor", /is a function, so it cannot be an actor/);
  check("export default { fetch() {} };", "model.ts", "actor", /is an object/);
  check("export const LIMIT = 3;", "model.ts:LIMIT", "application", /is a plain value, so it cannot be deployed/);
  check("export const LIMIT = 3;", "model.ts:LIMIT", "schedule", /is a plain value, so it cannot run as a job/);
  check("export function run() {}", "model.ts:run", "schedule");
  check("export interface Model {}", "model.ts:Model", "application", /is only a type/);

  check("export class Model {}", "./model.ts:Model", "application");
  check("export class Model {}", "", "actor");
  check("express().listen(3000);", "model.ts", "application");
  check('import { start } from "./a"; const server = await start();', "model.ts", "application");
  check("export const app = express(); app.listen(3000);", "model.ts", "application");
  check("export const wss = new WebSocketServer({ port });", "model.ts", "application");
  check("class A {} export { A as Model };", "model.ts:Model", "actor");
  check("export interface Model {} export class Model {}", "model.ts:Model", "actor");
  check('export { Model } from "./a"; const Model = 1;', "model.ts:Model", "actor");
  check('export { default } from "some-package";', "model.ts", "actor");
  check('import { Model } from "./a"; export { Model };', "model.ts:Model", "actor");
  check('export * from "./a";', "model.ts:Model", "actor");
  check('export * as api from "./a";', "model.ts:api", "application");
  check("export const { Model } = make();", "model.ts:Model", "actor");
  check("export const Model = mixin(Base);", "model.ts:Model", "actor");
  check("export default mixin(Base);", "model.ts", "actor");
  check("export let Model = null; Model = class {};", "model.ts:Model", "actor");
  check("export function Model() {} Model.prototype.run = () => 1;", "model.ts:Model", "actor");
  check("export function f(a: 1): void; export function f(a) {}", "model.ts:f", "application");
  check("Object.assign(module.exports, make());", "model.ts:Model", "actor");
  check("class Model {} export = { Model };", "model.ts:Model", "actor");

  it("is found in each section of a file that is half written, and not among arguments", () => {
    const text = `{ "actors": { "a": { "args": [{ "target": "no" }], "target": "a.ts" }, "b": 1, "c": { "target": } },
      "applications": { "shop": { "deployments": { "Api": { "target": "api.ts:Api"`;
    const found = declaredTargets(text).map(({ entry, offset, length }) => [entry, text.substr(offset, length)]);
    assert.deepEqual(found, [
      [{ kind: "actor", name: "a" }, '"a.ts"'],
      [{ kind: "application", name: "shop", deployment: "Api" }, '"api.ts:Api"'],
    ]);
    for (const odd of ["", "[]", "3", "[".repeat(100_000)]) assert.deepEqual(declaredTargets(odd), []);
  });
});
