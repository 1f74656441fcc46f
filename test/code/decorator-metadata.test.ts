import assert from "node:assert/strict";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Project, REPOSITORY } from "../support/project";

const OPTIONS = '"experimentalDecorators": true, "emitDecoratorMetadata": true';

const FILES = {
  "tsconfig.base.json": `\uFEFF{ // shared\n "compilerOptions": { ${OPTIONS}, "target": "ES2021", "isolatedModules": true, }, }`,
  "tsconfig.json": '{ "extends": "./tsconfig.base", "compilerOptions": { "paths": { "@/*": ["./src/*"] } } }',
  "node_modules/untyped/package.json": '{ "type": "module", "main": "index.js" }',
  "node_modules/untyped/index.js": "export class Client {}",
  "src/globals.d.ts": "type Cents = number;",
  "src/kinds.ts": `export interface Shape {}
    export type Id = string;
    export enum Role { Admin = "admin" }
    export const enum Level { Low }
    export class Service {}`,
  "src/index.ts": 'export { Shape, Id, Role, Level, Service } from "./kinds";',
  "src/mark.ts": `import "reflect-metadata";
    export const mark = (...args: any[]): any => {};
    export const typesOf = (target: object) => Reflect.getMetadata("design:paramtypes", target)?.map((type: any) => type?.name);`,
  "src/owner.ts": `import { mark } from "./mark";
    import { Pet } from "./pet";
    @mark export class Owner { constructor(pet: Pet) {} }`,
  "src/pet.ts": `import { mark } from "./mark";
    import { Owner } from "./owner";
    @mark export class Pet { constructor(owner: Owner) {} }`,
  "src/sub ject#.ts": `import { mark } from "./mark";
    import { Shape, Id, Role, Level, Service } from "@/index";
    import * as kinds from "./kinds";
    import { Client, ClientOptions } from "untyped";
    import { Gone } from "only-for-development";
    @mark export class Subject {
      @mark unset: string;
      static self = () => Subject;
      constructor(a: Shape, b: Id, c: Role, d: Level, e: Service, f: kinds.Service, g: kinds.Shape, h: Id | null,
        i: Date, j: Promise<1>, k: Buffer, l: Cents, m: Client, n: ClientOptions, o: Gone) {}
      fail() { throw new Error("here"); }
    }`,
  "strict/tsconfig.json": '{ "files": [], "references": [{ "path": "./tsconfig.app.json" }] }',
  "strict/tsconfig.app.json": `{ "compilerOptions": { ${OPTIONS}, "strict": true, "target": "ES2022" } }`,
  "strict/subject.ts": `import { mark } from "../src/mark";
    @mark export class Subject { @mark unset?: string; constructor(@mark a: string | null, b: number) {} }`,
  "plain/tsconfig.json": '{ "extends": "../tsconfig.json", "compilerOptions": { "emitDecoratorMetadata": false } }',
  "plain/subject.ts": `import { mark, typesOf } from "../src/mark";
    @mark export class Subject { constructor(a: string) {} types() { return typesOf(Subject) ?? "none"; } }`,
};

describe("emitDecoratorMetadata", () => {
  let project: Project;
  before(() => {
    project = new Project(FILES);
    mkdirSync(project.path("node_modules"), { recursive: true });
    for (const name of ["reflect-metadata", "tsyringe"]) {
      symlinkSync(join(REPOSITORY, "node_modules", name), project.path("node_modules", name), "junction");
    }
  });
  after(() => project[Symbol.asyncDispose]());

  it("gives the types that tsc gives, by each file's own tsconfig, and keeps names and lines", async () => {
    const found = await project.run(`
      import { typesOf } from "./src/mark";
      import { container, injectable } from "tsyringe";
      import { Owner } from "./src/owner";
      import { Subject } from "./src/sub ject#";
      import { Subject as Strict } from "./strict/subject";
      import { Subject as Plain } from "./plain/subject";
      class Database { name = "database"; }
      @injectable() class Shop { constructor(readonly database: Database) {} }
      let place;
      try { new Subject().fail(); } catch (error) { place = error.stack.split("\\n")[1]; }
      console.log(JSON.stringify({
        types: [Subject, Strict, Plain, Owner].map((type) => typesOf(type)?.join(" ")),
        names: [Subject.name, Strict.name, Shop.name],
        fields: [Object.keys(new Subject()), Object.keys(new Strict())],
        injected: container.resolve(Shop).database.name,
        place,
      }));`);
    assert.deepEqual(found.types, [
      "Object String String Number Service Service Object String Date Promise Buffer Number Client Object Object",
      "Object Number",
      null,
      "Pet",
    ]);
    assert.deepEqual(found.names, ["Subject", "Subject", "Shop"]);
    assert.deepEqual(found.fields, [[], ["unset"]]);
    assert.equal(found.injected, "database");
    assert.ok(found.place.endsWith(`${project.path("src", "sub ject#.ts")}:11:22)`), found.place);
  });

  it("follows an edit of the tsconfig at once, and reports a mistake at its line", async () => {
    const troupe = await project.connect();
    const types = async () => (await troupe.actors.spawn<any>("plain/subject.ts:Subject")).types();
    assert.equal(await types(), "none");
    project.write({ "plain/tsconfig.json": '{ "extends": "../tsconfig.json" }' });
    assert.deepEqual(await types(), ["String"]);
    project.write({ "plain/subject.ts": "declare const mark: any;\n@mark export class Subject { a = ; }" });
    await assert.rejects(types(), { code: "COMPILE_FAILED", message: /plain\/subject\.ts:2:34/ });
  });
});
