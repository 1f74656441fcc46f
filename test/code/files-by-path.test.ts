import assert from "node:assert/strict";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { portableBundle } from "../../runtime/code/portable-bundle";
import { Project, REPOSITORY } from "../support/project";
import { until } from "../support/wait";

function projectWith(files: Record<string, string>, packages: string[]) {
  const project = new Project(files, "a project [1]");
  mkdirSync(project.path("node_modules"), { recursive: true });
  for (const name of packages) {
    symlinkSync(join(REPOSITORY, "node_modules", name), project.path("node_modules", name), "junction");
  }
  return project;
}

const THREADS = {
  "src/answer.ts": `import { once } from "node:events";
    export const answerOf = async (worker: any) => (await once(worker, "message"))[0];
    export enum Word { First = "first" }`,
  "src/w.ts": `import { parentPort, workerData } from "node:worker_threads";
    import { Word } from "./answer";
    parentPort!.postMessage(workerData ?? Word.First);`,
  "src/outer.ts": `import { parentPort, Worker } from "node:worker_threads";
    import { answerOf } from "./answer";
    parentPort!.postMessage(await answerOf(new Worker(new URL("./w.ts", import.meta.url), { workerData: import.meta.main })));`,
  "src/fails.ts": "interface Unused {}\nthrow new Error('in a thread');",
  "src/tasks.ts": "export default (n: number) => n + 1; export const double = (n: number) => n * 2;",
  "src/threads.ts": `import { once } from "node:events";
    import { readFileSync } from "node:fs";
    import path from "node:path";
    import { isMainThread, parentPort, Worker } from "node:worker_threads";
    import Piscina from "piscina";
    import { answerOf } from "./answer";
    if (!isMainThread) parentPort!.postMessage("self");
    const start = (file: URL) => new Worker(file, { workerData: "handed on" });
    export const first = () => answerOf(new Worker(new URL("./w.ts", import.meta.url)));
    export async function all() {
      const pool = new Piscina({ filename: new URL("./tasks.ts", import.meta.url).href, maxThreads: 1 });
      const answers = await Promise.all([
        first(),
        answerOf(new Worker(path.join(__dirname, "w.js"), { workerData: "joined" })),
        answerOf(start(new URL("./w.js", import.meta.url))),
        answerOf(new Worker(new URL("./outer.ts", import.meta.url))),
        answerOf(new Worker(__filename)),
        pool.run(1),
        pool.run(2, { name: "double" }),
        readFileSync(new URL("./w.ts", import.meta.url), "utf8").includes("parentPort!"),
        once(new Worker(new URL("./fails.ts", import.meta.url)), "error").then(([error]) => /fails\\.ts:\\d+/.exec(error.stack)?.[0]),
      ]);
      await pool.destroy();
      return answers;
    }
    export const unknown = async (file: string) => (await once(new Worker(file), "error"))[0].message;
    export class Starter { ask() { return first(); } }`,
};

describe("worker threads", () => {
  let project: Project;
  before(() => void (project = projectWith(THREADS, ["piscina"])));
  after(() => project[Symbol.asyncDispose]());

  it("run TypeScript, however its path is written, and say why a path that is not in the source cannot", async () => {
    project.write({ "elsewhere.ts": "enum Kind {}" });
    const [answers, message] = await project.run(`
      import { all, unknown } from "./src/threads";
      console.log(JSON.stringify([await all(), await unknown("./elsewhere.ts")]));`);
    assert.deepEqual(answers, ["first", "joined", "handed on", true, "self", 2, 4, true, "fails.ts:2"]);
    assert.match(message, /only if it can read that path from the source/);
  });

  it("are frozen with the bundle, here and for a cluster, and make it outdated when they are edited", async () => {
    const troupe = await project.connect();
    const starter = await troupe.actors.spawn<any>("src/threads.ts:Starter");
    const job = await troupe.executor().submit("src/threads.ts:first");
    assert.equal(await job.result(), "first");
    project.write({ "src/w.ts": "throw new Error('edited'" });
    assert.equal(await starter.ask(), "first");
    await until(async () => (await troupe.status()).actors[0]!.isOutdated);
    await assert.rejects(troupe.actors.spawn("src/threads.ts:Starter"), {
      code: "COMPILE_FAILED",
      message: /src\/w\.ts:1/,
    });

    const { code } = await portableBundle(project.path(".troupe", "jobs", job.jobId, "bundle.mjs"), ["piscina"]);
    project.write({ "node/portable.mjs": code });
    const answer = await project.run(`
      const { first } = await import(${JSON.stringify(project.path("node", "portable.mjs"))} + "?");
      console.log(JSON.stringify(await first()));`);
    assert.equal(answer, "first");
  });
});

describe("files that a project loads by their paths", () => {
  it("include pino's transports, as they are found from the file that names them", async () => {
    const transport = (mark: string) => `import { appendFileSync } from "node:fs";
      import { Writable } from "node:stream";
      export default () => new Writable({ write(line, _, done) { appendFileSync("lines", "${mark} "); done(); } });`;
    await using project = projectWith(
      {
        "api/log/plain.mjs": transport("plain"),
        "api/log/typed.ts": `${transport("typed")} enum Kind {}`,
        "api/log/computed.mjs": transport("computed"),
        "api/node_modules/nested/package.json": '{ "type": "module", "main": "index.js" }',
        "api/node_modules/nested/index.js": transport("nested"),
        "api/log/index.ts": `import pino from "pino";
          const targets = ["./computed.mjs", "nested"].map((name) => ({ target: name }));
          export const loggers = [
            pino({ transport: { target: "./plain.mjs" } }),
            pino(pino.transport({ targets: [{ target: "./typed.ts" }, ...targets] })),
          ];`,
      },
      ["pino"],
    );
    await project.run('import { loggers } from "./api/log"; for (const log of loggers) log.info("a"); console.log(0);');
    assert.deepEqual(project.read("lines").trim().split(" ").sort(), ["computed", "nested", "plain", "typed"]);
  });

  it("include computed requires and imports, and run each module once", async () => {
    await using project = new Project({
      "db.js": "globalThis.loads = (globalThis.loads ?? 0) + 1; exports.names = [];",
      "models/index.js": `const path = require("path");
        for (const file of require("fs").readdirSync(__dirname)) {
          if (file.endsWith(".model.js")) require(path.join(__dirname, file));
        }
        exports.byName = (name) => require("./" + name);
        exports.anywhere = (name) => require(name);`,
      "models/a.model.js": 'require("../db").names.push("a");',
      "models/b.ts": 'import { names } from "../db"; names.push("b" as string);',
      "models/broken.ts": "export const a = ;",
      "models/README.md": "# Not code",
      "outside.js": 'require("./db").names.push("outside");',
      "routes/late.ts": 'import { names } from "../db"; export default await Promise.resolve(names.length as number);',
    });
    const found = await project.run(`
      import { names } from "./db";
      import { anywhere, byName } from "./models";
      byName("b");
      anywhere("../outside");
      const name = process.argv[2] ?? "late";
      const late = await import(\`./routes/\${name}.js\`);
      let failure;
      try { byName("broken"); } catch (error) { failure = error.message; }
      console.log(JSON.stringify([names, globalThis.loads, late.default, failure]));`);
    assert.deepEqual(found.slice(0, 3), [["a", "b", "outside"], 1, 3]);
    assert.match(found[3], /models\/broken\.ts:1:18/);
  });

  for (const type of ["commonjs", "module"]) {
    it(`include the entities that a glob names for TypeORM, in a project of the type ${type}`, async () => {
      await using project = projectWith(
        {
          "package.json": JSON.stringify({ type }),
          "tsconfig.json": '{ "compilerOptions": { "experimentalDecorators": true, "emitDecoratorMetadata": true } }',
          "entity/role.ts": 'export enum Role { Admin = "admin" }',
          "entity/user.entity.ts": `import { Column, Entity, OneToMany, PrimaryGeneratedColumn } from "typeorm";
            import { Photo } from "./photo.entity.js";
            import { Role } from "./role.js";
            @Entity() export class User {
              @PrimaryGeneratedColumn() id: number;
              @Column() role: Role;
              @OneToMany(() => Photo, (photo) => photo.user) photos: Photo[];
            }`,
          "entity/photo.entity.ts": `import { Entity, ManyToOne, PrimaryGeneratedColumn } from "typeorm";
            import { User } from "./user.entity.js";
            @Entity() export class Photo {
              @PrimaryGeneratedColumn() id: number;
              @ManyToOne(() => User, (user) => user.photos) user: User;
            }`,
          "entity/tag.entity.ts": `import { Entity, PrimaryColumn } from "typeorm";
            @Entity() export class Tag { @PrimaryColumn() name: string; }`,
        },
        ["typeorm", "reflect-metadata", "sql.js"],
      );
      const found = await project.run(`
        import "reflect-metadata";
        import { DataSource } from "typeorm";
        import { User } from "./entity/user.entity.js";
        const source = await new DataSource({ type: "sqljs", synchronize: true, entities: ["entity/*.entity{.ts,.js}"] }).initialize();
        await source.getRepository(User).save({ role: "admin" });
        console.log(JSON.stringify([source.entityMetadatas.map(({ tableName }) => tableName).sort(), await source.manager.find(User)]));`);
      assert.deepEqual(found, [["photo", "tag", "user"], [{ id: 1, role: "admin" }]]);
    });
  }
});
