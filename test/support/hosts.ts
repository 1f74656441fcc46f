import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { OWN_MOUNTS } from "./processes";
import { scratchFolder } from "./scratch-folder";

const NAMESPACES = [...OWN_MOUNTS, "--net", "--uts"];
const ENVIRONMENT = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` };

// The folder is mounted over itself, and stays so until the script's input ends.
const SCRIPT = `set -e
hostname "$1"
ip link set lo up
bindfs -o attr_timeout=0,entry_timeout=0 "$2" "$2"
echo mounted
cat
umount --lazy "$2"`;

export function canStageHosts() {
  using folder = scratchFolder();
  return spawnSync("unshare", scriptArguments("probe", folder.path), { env: ENVIRONMENT }).status === 0;
}

function scriptArguments(name: string, folder: string) {
  return [...NAMESPACES, "sh", "-c", SCRIPT, "troupe-test-host", name, folder];
}

/**
 * Stages a host with a name, a loopback and a mount of `folder` of its own. As on NFS, a socket in the folder is visible
 * to every host, and connects only where it was made.
 */
export async function stageHost(name: string, folder: string) {
  const keeper = spawn("unshare", scriptArguments(name, folder), {
    env: ENVIRONMENT,
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(keeper, "exit");
  const [first] = await Promise.race([once(keeper.stdout, "data"), exited]);
  assert.equal(String(first), "mounted\n");
  const enter = [`--target=${keeper.pid}`, "--user", "--preserve-credentials", "--mount", "--net", "--uts"];

  return {
    /** Starts Node in the folder. `output` grows as it writes, and `ended` resolves with all of it. */
    startNode(...args: string[]) {
      const child = spawn("nsenter", [...enter, "env", `--chdir=${folder}`, process.execPath, ...args]);
      const output = { stdout: "", stderr: "" };
      child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
      child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
      return { child, output, ended: once(child, "close").then(([code]) => ({ ...output, code })) };
    },
    async [Symbol.asyncDispose]() {
      keeper.stdin.end();
      await exited;
    },
  };
}
