import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { Project, REPOSITORY, scratchFolder } from "../support/project";

/** As in a user's terminal: without what `npm run` and our own scripts have set. */
const ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(TROUPE_|npm_(package|lifecycle|config_local_prefix))/.test(name)),
);

async function run(cwd: string, command: string, ...args: string[]) {
  const { stdout } = await promisify(execFile)(command, args, { cwd, env: ENV }).catch((error) =>
    assert.fail(`${error.message}\n${error.stdout}`),
  );
  return stdout;
}

const install = (cwd: string, ...specs: string[]) =>
  run(cwd, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", ...specs);

const troupe = (project: Project, ...args: string[]) =>
  run(project.root, project.path("node_modules/.bin/troupe"), ...args);

const USE = `
async function main() {
  await using troupe = await sdk.connect({ temporary: true });
  const hits = await troupe.actors.spawn<Counter>("counter.ts:Counter");
  const total: number = await hits.add(2);
  // @ts-expect-error The handle has the class's types.
  void (() => hits.add("two"));
  const { actor } = testing.testActor(class { add(n: number) { return n; } });
  // @ts-expect-error So has that of a test actor.
  void (() => actor.add("two"));
  const batcher = new data.Batcher({ batchSize: 1 });
  batcher.add([await actor.add(total)]);
  console.log(batcher.nextBatch(), await serve.batched((items: number[]) => items)(3));
}
void main();`;

const CALLERS = {
  "caller.mts": `import * as sdk from "troupe"; import * as data from "troupe/data"; import * as serve from "troupe/serve";
    import { connect, TroupeError } from "troupe"; import { Batcher } from "troupe/data"; import { batched } from "troupe/serve";
    import * as testing from "troupe/testing"; import { testActor } from "troupe/testing";
    import type { Counter } from "./counter.js";
    void [testActor, connect, TroupeError, Batcher, batched];${USE}`,
  "caller.cts": `import sdk = require("troupe"); import data = require("troupe/data"); import serve = require("troupe/serve");
    import testing = require("troupe/testing");
    import type { Counter } from "./counter.js";${USE}`,
};

/** The installed command runs the sample, and programs in both module systems compile and run. */
async function checkSample(project: Project) {
  // The suites that run beside this one count on keeping the usual port.
  project.write({ "troupe.json": '{ "http": { "port": 0 } }' });
  await troupe(project, "init", "--sample");
  assert.match(await troupe(project, "run", "main.ts"), /= 42\n.*words: 6.*\n.*'pricing'.*\n.*slope: 3 /);

  project.write(CALLERS);
  const options = "--ignoreConfig --strict --module nodenext --target es2022 --types node --outDir out".split(" ");
  const types = ["--typeRoots", join(REPOSITORY, "node_modules", "@types")];
  await run(
    project.root,
    process.execPath,
    require.resolve("typescript/bin/tsc"),
    ...options,
    ...types,
    ...Object.keys(CALLERS),
  );
  for (const caller of ["caller.mjs", "caller.cjs"])
    assert.equal(await run(project.root, process.execPath, join("out", caller)), "[ 2 ] 3\n");
}

const ADDON = {
  "addon/package.json": '{ "name": "answer", "version": "1.0.0", "main": "index.js" }',
  "addon/index.js": 'exports.answer = require("./build/Release/answer.node").answer;',
  "addon/binding.gyp": '{ "targets": [{ "target_name": "answer", "sources": ["answer.c"] }] }',
  "addon/answer.c": `#include <node_api.h>
    NAPI_MODULE_INIT() {
      napi_value answer;
      napi_create_int32(env, 42, &answer);
      napi_set_named_property(env, exports, "answer", answer);
      return exports;
    }`,
};

/** Has a target run in each kind of process, and gives what each answered. */
async function answersOf(project: Project, file: string) {
  const json = async (...args: string[]) => JSON.parse(await troupe(project, "--json", ...args));
  await json("actor", "register", `${file}:Oracle`, "--name", "oracle");
  const { applications } = await json("deploy", `${file}:Oracle`);
  return [
    await json("actor", "call", "oracle", "fetch"),
    await (await fetch(applications[0].url)).json(),
    await json("job", "run", `${file}:ask`),
  ];
}

const oracle = (imports: string, answer: string) => `${imports}
  export const ask = () => ${answer};
  export class Oracle { fetch() { return ask(); } }`;

describe("the package, installed outside the checkout", function () {
  this.timeout(600_000);
  let folder: ReturnType<typeof scratchFolder>;
  let tarball: string;
  before(async () => {
    folder = scratchFolder();
    // The other suites are using this build.
    await promisify(execFile)("npm", ["pack", "--pack-destination", folder.path], {
      cwd: REPOSITORY,
      env: { ...ENV, TROUPE_KEEP_BUILD: "1" },
    });
    tarball = join(folder.path, readdirSync(folder.path)[0]!);
  });
  after(() => folder[Symbol.dispose]());

  it("works from a tarball, and with a native addon as a dependency", async () => {
    await using project = new Project({
      ...ADDON,
      "package.json": "{}",
      "oracle.ts": oracle('import { answer } from "answer";', "answer"),
    });
    await install(project.root, "--install-links", tarball, "./addon");
    await checkSample(project);
    assert.deepEqual(await answersOf(project, "oracle.ts"), [42, 42, 42]);
  });

  it("works in a monorepo, with a linked package and tsconfig paths", async () => {
    await using project = new Project({
      "package.json": '{ "workspaces": ["packages/*"] }',
      "tsconfig.base.json": '{ "compilerOptions": { "paths": { "@shared/*": ["./shared/*"] } } }',
      "shared/two.ts": "export const two: number = 2;",
      "packages/forty/package.json": '{ "name": "@mono/forty", "version": "1.0.0", "exports": "./src/index.ts" }',
      "packages/forty/src/index.ts": "export const forty: number = 40;",
      "packages/app/package.json": '{ "name": "app", "type": "module", "dependencies": { "@mono/forty": "*" } }',
      "packages/app/tsconfig.json": '{ "extends": "../../tsconfig.base.json" }',
      "packages/app/oracle.ts": oracle(
        'import { forty } from "@mono/forty"; import { two } from "@shared/two";',
        "forty + two",
      ),
    });
    await install(project.root, "--workspace", "app", tarball);
    await checkSample(project);
    assert.deepEqual(await answersOf(project, "packages/app/oracle.ts"), [42, 42, 42]);
  });

  it("works from a git URL, where it builds itself", async () => {
    const clone = join(folder.path, "repository");
    const made = ["node_modules", "dist", ".git", ".vscode-test", ".troupe"];
    cpSync(REPOSITORY, clone, { recursive: true, filter: (path) => !made.includes(basename(path)) });
    const author = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
    for (const command of [["init"], ["add", "."], [...author, "commit", "-m", "Everything"]])
      await run(clone, "git", ...command);

    await using project = new Project({ "package.json": "{}" });
    await install(project.root, `git+${pathToFileURL(clone).href}`);
    await checkSample(project);
  });
});
