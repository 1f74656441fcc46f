import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { connect, target } from "troupe";
import { Project, REPOSITORY } from "../support/project";
import { COUNTER } from "../support/sources";
import { until } from "../support/wait";

/** Puts the package into a project as npm would: its files, and none of our development dependencies. */
function install(project: Project) {
  for (const part of ["package.json", "dist"])
    cpSync(join(REPOSITORY, part), project.path("node_modules", "troupe", part), { recursive: true });
  mkdirSync(project.path("node_modules", "@types"));
  for (const name of ["esbuild", "@types/node"])
    symlinkSync(join(REPOSITORY, "node_modules", name), project.path("node_modules", name), "junction");
}

describe("a program that Troupe did not compile", () => {
  it("gets a private runtime with temporary: true, which leaves nothing behind", async () => {
    await using project = new Project({ "src/counter.ts": COUNTER });
    const [one, other] = await Promise.all([1, 2].map(() => connect({ workspace: project.root, temporary: true })));
    const Counter = target<any>("./counter.ts:Counter", project.path("src", "caller.ts"));
    const counters = await Promise.all(
      [one!, other!].map((troupe) => troupe.actors.spawn(Counter, { name: "hits", durable: true })),
    );
    assert.deepEqual(await Promise.all(counters.map((counter: any) => counter.add(1))), [1, 1]);
    const folders = project.processes().flatMap(({ command }) => /\S*troupe-temporary-\w+/.exec(command) ?? []);

    await Promise.all([one!.close(), other!.close()]);
    assert.deepEqual(
      [project.processes(), folders.filter(existsSync), new Set(folders).size, project.has(".troupe")],
      [[], [], 2, false],
    );
    await assert.rejects((counters[0] as any).add(1), { code: "CLOSED" });
  });

  it("takes its temporary runtime with it even if it never closes it", async () => {
    await using project = new Project({
      "main.cjs": 'require("troupe").connect({ temporary: true }).then(() => console.log("up"));',
    });
    install(project);
    assert.equal((await project.startNode(["main.cjs"]).ended).stdout, "up\n");
    await until(() => project.processes().length === 0);
  });

  it("has the public types, without any of our development dependencies", async () => {
    await using project = new Project();
    install(project);
    cpSync(join(dirname(__dirname), "types"), project.root, { recursive: true });
    project.write({ "package.json": '{ "type": "module" }' });
    const tsc = [
      require.resolve("typescript/bin/tsc"),
      "--noEmit",
      "--strict",
      "--module",
      "nodenext",
      "--target",
      "es2022",
      "--types",
      "node",
      "usage.ts",
      "shared-values.ts",
    ];
    const { stdout } = await promisify(execFile)(process.execPath, tsc, { cwd: project.root }).catch((error) => error);
    assert.equal(stdout, "");
  });
});
