import { closeSync, openSync, readFileSync } from "node:fs";
import { devNull } from "node:os";

/** Waits, as a runner that was started ahead of its job, for the arguments that come on its input. */
export function awaitArguments(): string[] {
  const text = readFileSync(0, "utf8");
  // The runtime has gone.
  if (!text) process.exit(0);
  // A file takes the lowest free descriptor, so the job's input is that of any other job.
  closeSync(0);
  openSync(devNull, "r");
  const { args, cwd } = JSON.parse(text) as { args: string[]; cwd: string };
  // The folder may have been deleted and made again meanwhile.
  process.chdir(cwd);
  return args;
}
