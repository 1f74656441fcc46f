// What the HTTP rows share: the load generator, and the servers that Troupe is compared with.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { promisify } from "node:util";
import { until } from "../support/wait";
import { benchProject, type Contender, type Peer } from "./row";
import { hasWorkerd, WORKERD_PACKAGE } from "./workerd";

/** Makes the function that takes a sample of the server at this URL. */
export type Load = (url: string) => Contender["sample"];

/** Runs `wrk` for two seconds. It checks the statuses. */
export async function runWrk(url: string, connections: number, ...flags: string[]) {
  const args = ["-t1", `-c${connections}`, "-d2s", ...flags, url];
  const { stdout } = await promisify(execFile)("wrk", args).catch((cause) => {
    throw new Error('The HTTP rows need wrk: "apt-get install wrk".', { cause });
  });
  assert.doesNotMatch(stdout, /Non-2xx|Socket errors/);
  return {
    answered: Number(/(\d+) requests in/.exec(stdout)![1]),
    perS: Number(/Requests\/sec:\s+([\d.]+)/.exec(stdout)![1]),
  };
}

/** A contender that runs a server under plain Node. The server prints its URL. */
export function alone(file: string, load: Load) {
  return async (): Promise<Contender> => {
    const project = benchProject();
    const { child, output } = project.startNode([file]);
    const url = await until(() => output.stdout.trim());
    const end = async () => {
      child.kill();
      await project[Symbol.asyncDispose]();
    };
    return { sample: load(url), [Symbol.asyncDispose]: end };
  };
}

/** Cloudflare's runtime, with a Durable Object that keeps its SQLite file on the disk that Troupe's project is on. */
export function workerd(target: number, load: Load): Peer {
  const start = async (): Promise<Contender> => {
    const project = benchProject();
    mkdirSync(project.path("workerd-data"));
    const { default: program } = createRequire(__filename)(WORKERD_PACKAGE);
    const child = spawn(program, ["serve", "workerd.capnp", "--control-fd=3"], {
      cwd: project.root,
      stdio: ["ignore", "ignore", "inherit", "pipe"],
    });
    const exited = once(child, "exit");
    const events = createInterface({ input: child.stdio[3] as Readable })[Symbol.asyncIterator]();
    const listening = await events.next();
    assert.ok(!listening.done, "workerd did not start.");
    const end = async () => {
      child.kill("SIGKILL");
      await exited;
      await project[Symbol.asyncDispose]();
    };
    return { sample: load(`http://127.0.0.1:${JSON.parse(listening.value).port}/`), [Symbol.asyncDispose]: end };
  };
  return { name: "workerd", start, targets: [target], missing: hasWorkerd() ? undefined : "not installed" };
}
