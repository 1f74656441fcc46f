import assert from "node:assert/strict";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Project } from "../support/project";

/** One side of a comparison, set up and warm. */
export interface Contender extends AsyncDisposable {
  sample(): Promise<number>;
}

export interface Row {
  id: string;
  title: string;
  unit: "/s" | "ms" | "MiB";
  troupe(): Promise<Contender>;
  peer?: { name: string; start(): Promise<Contender>; /** How many times better Troupe should be. */ target?: number };
}

export function benchProject() {
  const project = new Project();
  cpSync(join(__dirname, "project"), project.root, { recursive: true });
  return project;
}

/** A contender that works in a project of its own, with the runtime up. */
export function onTroupe(
  prepare: (troupe: Awaited<ReturnType<Project["connect"]>>, project: Project) => Promise<() => Promise<number>>,
) {
  return async (): Promise<Contender> => {
    const project = benchProject();
    const sample = await prepare(await project.connect(), project);
    return { sample, [Symbol.asyncDispose]: () => project[Symbol.asyncDispose]() };
  };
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

/** The memory of the runtime and all its workers, with shared pages counted once. Linux only. */
export function memoryMib(project: Project) {
  const kibibytesOf = ({ pid }: { pid: number }) => {
    try {
      return Number(/^Pss: +(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))![1]);
    } catch {
      // It has just ended.
      return 0;
    }
  };
  return project.processes().reduce((sum, each) => sum + kibibytesOf(each), 0) / 1024;
}
