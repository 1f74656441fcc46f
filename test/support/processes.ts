import { execFileSync } from "node:child_process";

/** The live processes of this machine. Zombies have ended, and only wait for a parent to notice. */
export function processes() {
  return execFileSync("ps", ["-axww", "-o", "pid=,stat=,args="], { encoding: "utf8" })
    .split("\n")
    .map((line) => /^\s*(\d+)\s+(\S+)\s+(.*)$/.exec(line))
    .filter((match) => match !== null && !match[2]!.startsWith("Z"))
    .map((match) => ({ pid: Number(match![1]), command: match![3]! }));
}

export function isAlive(pid: number) {
  return processes().some((other) => other.pid === pid);
}
