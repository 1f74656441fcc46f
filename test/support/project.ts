import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type * as Sdk from "troupe";
import type { Troupe } from "troupe";
import { processes, terminate } from "./processes";
import { REPOSITORY } from "./repository";
import { scratchFolder } from "./scratch-folder";
import { until } from "./wait";

export { REPOSITORY };

/** The build under test: this checkout's, or a package that the benchmark has unpacked. */
const PACKAGE = process.env.TROUPE_PACKAGE ?? REPOSITORY;
export const CLI = join(PACKAGE, "dist", "cli.js");
export const fromPackage = createRequire(join(PACKAGE, "package.json"));
const { connect }: typeof Sdk = fromPackage("troupe");

export { scratchFolder };

/** A user's project in a scratch folder. Disposing it stops its runtime, and fails if any process is left over. */
export class Project {
  readonly #folder = scratchFolder();
  readonly #connections: Troupe[] = [];
  readonly root: string;

  constructor(files: Record<string, string | Uint8Array> = {}, folderName = "project") {
    this.root = join(this.#folder.path, folderName);
    mkdirSync(this.root, { recursive: true });
    this.write(files);
  }

  path(...parts: string[]) {
    return join(this.root, ...parts);
  }

  write(files: Record<string, string | Uint8Array>) {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(this.path(name)), { recursive: true });
      writeFileSync(this.path(name), content);
    }
  }

  read(name: string) {
    return readFileSync(this.path(name), "utf8");
  }

  has(name: string) {
    return existsSync(this.path(name));
  }

  /** Waits until the file exists and is not empty, and gives its text. */
  untilWritten(name: string) {
    return until(() => this.has(name) && this.read(name));
  }

  /** The content of `runtime.json`. */
  get runtime() {
    return JSON.parse(this.read(".troupe/runtime.json"));
  }

  async connect(options = {}) {
    const troupe = await connect({ workspace: this.root, ...options });
    this.#connections.push(troupe);
    return troupe;
  }

  /** Starts Node in the project. `output` grows as it writes, and `ended` resolves with all of it. */
  startNode(args: string[], { env = {}, cwd = this.root, input = "" } = {}) {
    const child = spawn(process.execPath, args, { cwd, env: { ...process.env, ...env } });
    const output = { stdout: "", stderr: "" };
    child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
    child.stdin.end(input);
    return { child, output, ended: once(child, "close").then(([code]) => ({ ...output, code })) };
  }

  startCli(args: string[], options = {}) {
    return this.startNode([CLI, ...args], options);
  }

  cli(...args: string[]) {
    return this.startCli(args).ended;
  }

  /** Runs a command with `--json`, and gives the value of its success. */
  async json(...args: string[]) {
    const { stdout, stderr, code } = await this.cli("--json", ...args);
    assert.equal(code, 0, stdout + stderr);
    return JSON.parse(stdout);
  }

  /** Runs a command with `--json`, and gives the error of its failure. */
  async error(...args: string[]) {
    const { stdout, code } = await this.cli("--json", ...args);
    assert.notEqual(code, 0, stdout);
    return { ...JSON.parse(stdout).error, exitCode: code };
  }

  /** Runs source text as a program under `troupe run`, and gives the JSON that it printed last. */
  async run(source: string) {
    this.write({ "program.ts": source });
    const { stdout, stderr, code } = await this.cli("run", "program.ts");
    assert.equal(code, 0, stderr);
    return JSON.parse(stdout.trim().split("\n").at(-1)!);
  }

  /** Resolves when the runtime and all that it had started are gone. */
  async killRuntime() {
    const doomed = this.processes().filter(({ command }) => /dist.(server|worker|job)\.js/.test(command));
    process.kill(this.runtime.pid, "SIGKILL");
    await until(() => !processes().some(({ pid }) => doomed.some((other) => other.pid === pid)));
  }

  /** The runtime, its workers and its jobs: their command lines all name the project. */
  processes() {
    return processes().filter(({ command }) => command.includes(this.#folder.path));
  }

  async [Symbol.asyncDispose]() {
    try {
      for (const troupe of this.#connections) await troupe.close();
      // This does what `troupe stop` does, without a start of Node for each of hundreds of projects.
      for (const { pid, command } of this.processes()) if (/dist.server\.js/.test(command)) terminate(pid);
      await until(() => this.processes().length === 0, 30_000).catch(() => assert.deepEqual(this.processes(), []));
    } finally {
      this.#folder[Symbol.dispose]();
    }
  }
}
