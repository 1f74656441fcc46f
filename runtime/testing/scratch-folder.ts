import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

const SHELL_SCRIPT = 'read -r line; rm -rf -- "$1"';
const NODE_SCRIPT = `process.stdin.resume().on("close", () => fs.rmSync(process.argv[1], { recursive: true, force: true, maxRetries: 10 }))`;

let parent: string | undefined;
let lastNumber = 0;

/** The path of a folder that is not there yet, and that is gone again once this process has ended. */
export function newScratchFolder(): string {
  parent ??= makeParent();
  return join(parent, String(++lastNumber));
}

export function removeScratchFolder(folder: string): void {
  rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}

function makeParent(): string {
  mkdirSync(tmpdir(), { recursive: true, mode: 0o700 });
  const folder = mkdtempSync(join(tmpdir(), "troupe-testing-"));
  // Windows cannot remove a journal that is open.
  if (process.platform !== "win32") process.once("exit", () => removeScratchFolder(folder));
  removeAfterEnd(folder);
  return folder;
}

/**
 * Test runners kill their workers, and Jest hides the real `process`, so no listener for `exit` can be relied on. A child
 * reads a pipe instead, and removes the folder when the system closes that pipe.
 */
function removeAfterEnd(folder: string): void {
  const isWindows = process.platform === "win32";
  const command = isWindows ? process.execPath : "/bin/sh";
  const args = isWindows ? ["-e", NODE_SCRIPT, folder] : ["-c", SHELL_SCRIPT, "troupe-testing", folder];
  const env = isWindows ? { ELECTRON_RUN_AS_NODE: "1" } : { PATH: `/usr/bin:/bin:${process.env.PATH ?? ""}` };
  const child = spawn(command, args, { detached: true, windowsHide: true, stdio: ["pipe", "ignore", "ignore"], env });
  child.on("error", (error) => console.error(`troupe: ${folder} may be left behind after the tests.`, error));
  child.unref();
  (child.stdin as Socket | null)?.unref();
}
