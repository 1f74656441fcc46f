import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";

/** Tests ask about processes fifty times a second while they wait. Starting `ps` for that would take half a core. */
const HAS_PROC = process.platform === "linux";

/** The live processes of this machine. A zombie has ended, unless it still has threads, which may hold its sockets. */
export function processes() {
  if (!HAS_PROC) return processesFromPs();
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => pid > 0 && isAlive(pid))
    .map((pid) => ({ pid, command: readProc(pid, "cmdline").replaceAll("\0", " ").trimEnd() }));
}

export function isAlive(pid: number) {
  if (!HAS_PROC) return processesFromPs().some((other) => other.pid === pid);
  const stat = readProc(pid, "stat");
  if (stat === "") return false;
  // The fields follow the program's name, which is in parentheses and may hold spaces.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const state = fields[0];
  const threads = Number(fields[17]);
  return (state !== "Z" && state !== "X") || threads > 1;
}

/** Gives an empty text if the process is gone. */
function readProc(pid: number, file: string) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ESRCH") return "";
    throw error;
  }
}

function processesFromPs() {
  return execFileSync("ps", ["-axww", "-o", "pid=,stat=,args="], { encoding: "utf8" })
    .split("\n")
    .map((line) => /^\s*(\d+)\s+(\S+)\s+(.*)$/.exec(line))
    .filter((match) => match !== null && !/^Z[^l]*$/.test(match[2]!))
    .map((match) => ({ pid: Number(match![1]), command: match![3]! }));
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
