import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import type { Troupe } from "troupe";
import { Project, REPOSITORY } from "../support/project";

/** One side of a comparison, set up and warm. A sample has one figure for each of its case's rows. */
export interface Contender extends AsyncDisposable {
  sample(): Promise<number | number[]>;
}

export interface Peer {
  name: string;
  start(): Promise<Contender>;
  /** How many times better Troupe should be, for each row. */
  targets?: number[];
  /** Why it cannot be measured on this machine. */
  missing?: string | undefined;
}

export interface Row {
  id: string;
  title: string;
  unit: "/s" | "ms" | "MiB" | "%" | "×";
  /** For a row with no peer: the most that it may be. */
  limit?: number;
}

/** One piece of work, and what is measured of it. */
export interface Case {
  rows: Row[];
  troupe(): Promise<Contender>;
  peers?: Peer[];
  /** For work that takes long and says enough after one go. It gets no round to warm up. */
  isSingle?: boolean;
}

export function benchProject() {
  const project = new Project();
  cpSync(join(__dirname, "project"), project.root, { recursive: true });
  mkdirSync(project.path("node_modules"));
  for (const name of ["express", "ws"]) {
    symlinkSync(join(REPOSITORY, "node_modules", name), project.path("node_modules", name), "junction");
  }
  return project;
}

/** A contender that works in a project of its own, with the runtime up. */
export function onTroupe(prepare: (troupe: Troupe, project: Project) => Promise<Contender["sample"]>) {
  return async (): Promise<Contender> => {
    const project = benchProject();
    const sample = await prepare(await project.connect(), project);
    return { sample, [Symbol.asyncDispose]: () => project[Symbol.asyncDispose]() };
  };
}

/** A contender with nothing to set up. */
export function plain(sample: Contender["sample"]) {
  return async (): Promise<Contender> => ({ sample, [Symbol.asyncDispose]: async () => {} });
}

/** Runs `measure` in a project in which nothing has run. */
export async function afresh<T>(measure: (project: Project) => Promise<T>) {
  await using project = benchProject();
  return await measure(project);
}

export async function timeMs(task: () => Promise<unknown>) {
  const startedMs = performance.now();
  await task();
  return performance.now() - startedMs;
}

/** Calls a second, made `wave` at a time for about 0.7 s. `call(n)` must give something from which `numberIn` gets `n`. */
export async function rate(call: (n: number) => Promise<any>, wave: number, numberIn = (reply) => reply) {
  const startedMs = performance.now();
  let calls = 0;
  for (; performance.now() - startedMs < 700; calls += wave) {
    const replies =
      wave === 1
        ? [await call(calls)]
        : await Promise.all(Array.from({ length: wave }, (_, index) => call(calls + index)));
    for (let index = 0; index < wave; index++)
      if (numberIn(replies[index]) !== calls + index) assert.fail("A reply was wrong.");
  }
  return (1000 * calls) / (performance.now() - startedMs);
}

/** The memory of these processes, with shared pages counted once. Linux only. */
export function memoryMib(pids: Iterable<number>) {
  const kibibytesOf = (pid: number) => {
    try {
      return Number(/^Pss: +(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))![1]);
    } catch {
      // It has just ended.
      return 0;
    }
  };
  return [...pids].reduce((sum, pid) => sum + kibibytesOf(pid), 0) / 1024;
}

export const pidsOf = (project: Project) => project.processes().map(({ pid }) => pid);

/** The time that `task` takes, and the most memory that the processes hold meanwhile. */
export async function timeAndMemory(task: () => Promise<unknown>, pids: () => Iterable<number>) {
  let peakMib = 0;
  const timer = setInterval(() => (peakMib = Math.max(peakMib, memoryMib(pids()))), 500);
  const elapsedMs = await timeMs(task).finally(() => clearInterval(timer));
  return [elapsedMs, peakMib];
}
