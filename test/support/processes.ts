import { execFileSync, spawnSync } from "node:child_process";

/** The live processes of this machine. A zombie has ended, unless it still has threads, which may hold its sockets. */
export function processes() {
  return execFileSync("ps", ["-axww", "-o", "pid=,stat=,args="], { encoding: "utf8" })
    .split("\n")
    .map((line) => /^\s*(\d+)\s+(\S+)\s+(.*)$/.exec(line))
    .filter((match) => match !== null && !/^Z[^l]*$/.test(match[2]!))
    .map((match) => ({ pid: Number(match![1]), command: match![3]! }));
}

export function isAlive(pid: number) {
  return processes().some((other) => other.pid === pid);
}

export function terminate(pid: number) {
  try {
    process.kill(pid, "SIGTERM");
  } catch {
    // It has just ended by itself.
  }
}

/** The arguments with which `unshare` lets a program mount file systems that only it and its children see. */
export const OWN_MOUNTS = ["--map-root-user", "--mount"];

export function canMount() {
  return spawnSync("unshare", [...OWN_MOUNTS, "true"]).status === 0;
}
