import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { chownSync, copyFileSync, cpSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { processes } from "../support/processes";
import { CLI, Project } from "../support/project";
import { scratchFolder } from "../support/scratch-folder";
import { COUNTER, service } from "../support/sources";
import { until } from "../support/wait";

const NOBODY = 65_534;
const WORK = `import { execFileSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { connect } from "troupe";
export const double = (n: number) => 2 * n;
export const forks = () => execFileSync(process.execPath, ["-p", "6 * 7"], { encoding: "utf8" }).trim();
export class Reader {
  calls = 0;
  count() { return ++this.calls; }
  async rows() { return (await connect()).data.read("*.jsonl").count(); }
  spin() { writeFileSync("spinning", ""); while (!existsSync("enough")); }
}`;
const FILES = { "counter.ts": COUNTER, "service.ts": service("v1"), "work.ts": WORK, "rows.jsonl": '{"a":1}\n' };

describe("a runtime whose temporary folder is cleaned", () => {
  async function startWithOwnTemporaryFolder(project: Project) {
    const temporary = scratchFolder();
    await project.startCli(["start"], { env: { TMPDIR: temporary.path } }).ended;
    return { ...temporary, sockets: join(temporary.path, readdirSync(temporary.path)[0]!) };
  }

  it("keeps its actors, batchers and replicas within reach, with what they have in memory", async () => {
    await using project = new Project(FILES);
    using temporary = await startWithOwnTemporaryFolder(project);
    const first = await project.connect();
    await first.actors.spawn("counter.ts:Counter", { name: "hits" });
    await first.batchers.create("rows", { batchSize: 1 });
    await first.deployments.deploy("service.ts:Service", { name: "api" });
    await first.close();

    const { sockets } = temporary;
    const cleanings = [
      () => readdirSync(sockets).forEach((name) => rmSync(join(sockets, name))),
      () => rmSync(temporary.path, { recursive: true, maxRetries: 5 }),
      () => {
        rmSync(sockets, { recursive: true, maxRetries: 5 });
        // Only root can give a folder away. A file under that name is just as much in the way.
        if (process.getuid?.() !== 0) return writeFileSync(sockets, "");
        mkdirSync(sockets, { recursive: true });
        chownSync(sockets, NOBODY, NOBODY);
      },
    ];
    for (const [round, clean] of cleanings.entries()) {
      clean();
      await using troupe = await project.connect();
      assert.equal(await (await troupe.actors.get("hits")).add!(1), round + 1);
      await (await troupe.batchers.get("rows")).add([round]);
      assert.equal(await (await troupe.deployments.get("api")).version!(), "v1");
      assert.equal(await (await troupe.actors.spawn("counter.ts:Counter")).add!(5), 5);
    }

    await project.json("stop");
    assert.deepEqual([existsSync(sockets), readdirSync(temporary.path).length], [true, 1]);
  });

  it("says that a busy worker is out of reach, until that worker yields", async () => {
    await using project = new Project(FILES);
    using temporary = await startWithOwnTemporaryFolder(project);
    const troupe = await project.connect();
    const spinning = (await troupe.actors.spawn("work.ts:Reader", { name: "busy" })).spin!();
    await until(() => project.has("spinning"));
    rmSync(temporary.sockets, { recursive: true, maxRetries: 5 });
    const { impairment } = (await troupe.status()).runtime;
    const waiting = project.json("actor", "call", "busy", "count");
    project.write({ enough: "" });
    assert.match(impairment!.message, /temporary folder was cleaned.*busy worker/);

    await spinning;
    assert.equal(await waiting, 1);
    await until(async () => (await troupe.status()).runtime.impairment === null);
  });
});

describe("a runtime that outlives", () => {
  /** A copy of the build, laid out as the extension's package is. */
  function installInto(folder: string) {
    const dist = join(folder, "dist");
    cpSync(dirname(CLI), dist, { recursive: true });
    const binary = createRequire(CLI).resolve(`@esbuild/${process.platform}-${process.arch}/bin/esbuild`);
    cpSync(binary, join(dist, "bin", "esbuild"));
    return dist;
  }

  const losses: Record<string, (dist: string) => void> = {
    "its install": (dist) => rmSync(dist, { recursive: true }),
    "an upgrade in place": (dist) => {
      for (const name of ["worker.js", "job.js", "pipeline-engine.js", "vendor/ws.js", "bin/esbuild"]) {
        writeFileSync(join(dist, name), 'throw new Error("another version");');
      }
    },
  };
  for (const [what, lose] of Object.entries(losses)) {
    it(`${what} goes on with old and new work, and restarts nothing`, async () => {
      await using project = new Project(FILES);
      using install = scratchFolder();
      const dist = installInto(install.path);
      await project.startNode([join(dist, "cli.js"), "init"]).ended;
      await project.startNode([join(dist, "cli.js"), "actor", "register", "work.ts:Reader", "--name", "old"]).ended;
      assert.equal(await project.json("actor", "call", "old", "count"), 1);
      for (const { pid, command } of processes())
        if (command.startsWith(join(dist, "bin"))) process.kill(pid, "SIGKILL");
      await until(() => !processes().some(({ command }) => command.startsWith(join(dist, "bin"))));
      lose(dist);

      const troupe = await project.connect();
      const old = await troupe.actors.get("old");
      assert.deepEqual([await old.rows!(), await old.count!()], [1, 2]);
      assert.equal(await (await troupe.actors.spawn("counter.ts:Counter")).add!(5), 5);
      assert.equal(await (await troupe.executor().submit("work.ts:double", 4)).result(), 8);
      assert.equal((await project.json("status")).health.state, "HEALTHY");
      assert.equal((await project.startNode(["-e", 'require("troupe")']).ended).stderr, "");
      assert.deepEqual(await project.json("stop"), { stopped: true });
      assert.equal(project.has(".troupe/dist"), false);
    });
  }

  it("its Node goes on starting workers and jobs", async () => {
    await using project = new Project(FILES);
    using folder = scratchFolder();
    const node = join(folder.path, "node");
    copyFileSync(process.execPath, node);
    assert.equal(spawnSync(node, [CLI, "start"], { cwd: project.root }).status, 0);
    rmSync(node);

    const troupe = await project.connect();
    for (const amount of [1, 2])
      assert.equal(await (await troupe.actors.spawn("counter.ts:Counter")).add!(amount), amount);
    assert.equal(await (await troupe.executor().submit("work.ts:forks")).result(), "42");
    assert.equal((await troupe.status()).runtime.impairment, null);
  });

  it("a broken install says so, and still stops", async () => {
    await using project = new Project(FILES);
    using install = scratchFolder();
    const dist = installInto(install.path);
    rmSync(join(dist, "bin"), { recursive: true });
    await project.startNode([join(dist, "cli.js"), "start"]).ended;
    assert.match((await project.json("status")).runtime.impairment.message, /esbuild, is missing/);
    const { message } = await project.error("actor", "register", "counter.ts:Counter", "--name", "hits");
    assert.match(message, /esbuild, is missing.*Install Troupe again/);
    assert.deepEqual(await project.json("stop"), { stopped: true });
  });
});

describe("a runtime that has no descriptors left", () => {
  it("says so, refuses new work with the cause, and goes on afterwards", async function () {
    await using project = new Project(FILES);
    const troupe = await project.connect();
    const hits = await troupe.actors.spawn("counter.ts:Counter", { name: "hits", maxRestarts: -1 });
    const workerPid = await hits.pid!();
    const { pid } = project.runtime;
    const limitTo = (files: number) => spawnSync("prlimit", [`--pid=${pid}`, `--nofile=${files}:`]).status;
    if (limitTo(3) !== 0) return this.skip();
    await assert.rejects(troupe.actors.spawn("service.ts:Service"), /too many.* files/i);
    // The spare worker goes too, so that the restart needs a new process.
    for (const child of project.processes().filter(({ command }) => command.includes("worker.js"))) {
      process.kill(child.pid, "SIGKILL");
    }
    await until(async () => /EMFILE/.test((await troupe.status()).actors[0]!.message));
    assert.match((await troupe.status()).runtime.impairment!.message, /too many files are open/);

    limitTo(1024);
    assert.notEqual(await hits.pid!(), workerPid);
    const { runtime } = await troupe.status();
    assert.deepEqual([runtime.pid, runtime.impairment], [pid, null]);
  });
});
