// Decides which test files share a process, and how many processes run at a time. The aim is to keep two cores busy
// without swamping them.
import { statSync } from "node:fs";
import { cpus } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** How much of a core must have been idle for a second before the third lane takes a file. */
const SPARE_CORES = 0.5;

/** Starting a process takes longer than many a file's tests. With more files, the last process would leave a lane idle. */
const FILES_PER_PROCESS = 4;

/** Has neighbouring files share a process, and the unit tests all share one. Each engine's suite has its own. */
export function groupIntoProcesses(files: string[]) {
  const unitFiles = files.filter((file) => file.endsWith(".unit.test.ts"));
  const groups: string[][] = [];
  for (const file of files.filter((each) => !unitFiles.includes(each))) {
    const last = groups.at(-1);
    if (last && last.length < FILES_PER_PROCESS && dirname(file) !== "clusters") last.push(file);
    else groups.push([file]);
  }
  return unitFiles.length > 0 ? [unitFiles, ...groups] : groups;
}

/** Runs two groups at a time, and a third when those leave the machine idle, as they do while they wait out a timeout. */
export async function runInLanes(groups: string[][], run: (group: string[]) => Promise<void>) {
  const queue = [...groups];
  const steadyLane = async () => {
    while (queue.length > 0) await run(queue.shift()!);
  };
  const spareLane = async () => {
    while (queue.length > 0) {
      const group = (await measureIdleCores()) >= SPARE_CORES ? queue.shift() : undefined;
      if (group) await run(group);
    }
  };
  await Promise.all([steadyLane(), steadyLane(), spareLane()]);
}

/**
 * Deals the files out to two editors, since one alone leaves much of two cores idle. The files of a share run in one
 * process, so that their editor starts only once. A file's size stands in for the time that it takes.
 */
export function splitBetweenEditors(files: string[]) {
  const sizeOf = (file: string) => statSync(join(__dirname, file)).size;
  const largestFirst = files.toSorted((a, b) => sizeOf(b) - sizeOf(a));
  return [0, 1]
    .map((editor) => largestFirst.filter((_, index) => index % 2 === editor))
    .filter((share) => share.length > 0);
}

/** How many cores are idle over the next second, on average. */
async function measureIdleCores() {
  const idleMs = () => cpus().reduce((sum, { times }) => sum + times.idle, 0);
  const idleBeforeMs = idleMs();
  const startedMs = performance.now();
  await sleep(1000);
  return (idleMs() - idleBeforeMs) / (performance.now() - startedMs);
}
