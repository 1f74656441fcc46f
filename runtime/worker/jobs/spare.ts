import { closeSync, openSync, readFileSync } from "node:fs";
import { devNull } from "node:os";

/** In a runner that was started ahead of its job: blocks until the runtime has sent the job's arguments on the input. */
export function awaitArguments(): string[] {
  const text = readFileSync(0, "utf8");
  // The input ends empty when the runtime has gone.
  if (!text) process.exit(0);
  // A newly opened file takes the lowest free descriptor. So the input becomes the null device, as for any other job.
  closeSync(0);
  openSync(devNull, "r");
  const { args, cwd } = JSON.parse(text) as { args: string[]; cwd: string };
  // The working folder may have been deleted and made again meanwhile.
  process.chdir(cwd);
  return args;
}
