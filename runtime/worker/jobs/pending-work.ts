import { createHook } from "node:async_hooks";
import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { count } from "../../base/words";
import { jobPaths } from "../../storage/job-folder";

/** What keeps the process alive after the job's function has ended. */
export interface PendingWork {
  /** The reads, writes and other requests that the system has yet to answer. */
  readonly requests: number;
  /** The commands of the child processes. */
  readonly children: readonly string[];
  /** The files that are open for writing. Only Linux tells which they are. */
  readonly files: readonly string[];
  readonly timers: number;
  /** The sockets, servers and watchers. */
  readonly connections: number;
}

/** The parts of Node's handles that tell them apart. */
interface Handle {
  readonly spawnfile?: string;
  readonly fd?: number;
}

interface NodeProcess {
  _getActiveHandles(): Handle[];
  _getActiveRequests(): unknown[];
}

const POLL_MS = 50;
const MAX_NAMES = 5;
/** How the path of the runner's own journal ends. That file stays open, but never has a write pending. */
const STEPS_JOURNAL = jobPaths("/").steps;

// Unlike `getActiveResourcesInfo`, its two functions tell a request from a handle, and a child process by its command.
const nodeProcess = process as unknown as NodeProcess;

/** The handles that keep the process alive, apart from those of its output. */
export function activeHandles(): Handle[] {
  return nodeProcess._getActiveHandles().filter(({ fd }) => fd !== 1 && fd !== 2);
}

export function pendingWork(): PendingWork {
  const handles = activeHandles();
  const children = handles.flatMap(({ spawnfile }) => spawnfile ?? []);
  return {
    requests: nodeProcess._getActiveRequests().length,
    children,
    files: filesOpenForWriting(),
    timers: process.getActiveResourcesInfo().filter((kind) => kind === "Timeout" || kind === "Immediate").length,
    connections: handles.length - children.length,
  };
}

/** Names the work, as in "the file /data/out.csv, 1 timer". */
export function describeWork({ requests, children, files, timers, connections }: PendingWork): string {
  const names = [...files.map((file) => `the file ${file}`), ...children.map((name) => `the child process ${name}`)];
  const parts = names.slice(0, MAX_NAMES);
  if (names.length > MAX_NAMES) parts.push(`${names.length - MAX_NAMES} more files or processes`);
  if (requests > 0) parts.push(count(requests, "read or write", "reads or writes"));
  if (timers > 0) parts.push(count(timers, "timer"));
  if (connections > 0) parts.push(count(connections, "connection or other handle", "connections or other handles"));
  return parts.join(", ") || "work in another thread";
}

export interface Patience {
  /** When the wait ends in any case, by `performance.now()`. That time may be brought forward. */
  endsAtMs(): number;
  /** Hears of each look at the work, and for how long no file has been read or written. */
  onLook?(work: PendingWork, quietMs: number): void;
  /** For how long this work is waited for while no file is being read or written. */
  quietMs(work: PendingWork): number;
}

/**
 * Resolves with what is still pending when the patience has run out. The wait does not keep the process alive, so a
 * process whose work finishes exits as it would under plain Node, and this never resolves.
 */
export function outwait(patience: Patience): Promise<PendingWork> {
  let activeAtMs = performance.now();
  // A quick write begins and ends between two polls.
  const fileActivity = createHook({
    init(_id, type) {
      if (type.startsWith("FSREQ")) activeAtMs = performance.now();
    },
  });
  return new Promise((resolve) => {
    const poll = setInterval(() => {
      // Hooks slow every promise down, so a process that exits before the first poll never has them.
      fileActivity.enable();
      const work = pendingWork();
      const nowMs = performance.now();
      if (work.requests > 0) activeAtMs = nowMs;
      patience.onLook?.(work, nowMs - activeAtMs);
      if (nowMs < patience.endsAtMs() && nowMs - activeAtMs < patience.quietMs(work)) return;
      clearInterval(poll);
      fileActivity.disable();
      resolve(work);
    }, POLL_MS).unref();
  });
}

function filesOpenForWriting(): string[] {
  if (process.platform !== "linux") return [];
  const files = new Set<string>();
  const descriptors = attempt(() => readdirSync("/proc/self/fd")) ?? [];
  for (const descriptor of descriptors.filter((each) => Number(each) > 2)) {
    const link = `/proc/self/fd/${descriptor}`;
    // The link's own mode says how the file was opened.
    const file = attempt(() => (lstatSync(link).mode & 0o200 ? readlinkSync(link) : undefined));
    if (file?.startsWith("/") && file !== "/dev/null" && !file.endsWith(STEPS_JOURNAL)) files.add(file);
  }
  return [...files];
}

/** A descriptor may be closed at any moment, and a sandbox may have no `/proc`. */
function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
