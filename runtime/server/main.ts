import { writeSync } from "node:fs";
import { isDiskFull } from "../base/system-errors";
import { messageOf } from "../base/thrown";
import { diskFull, hasCode, troupeError, TroupeError } from "../contracts/errors/errors";
import { toWireError } from "../contracts/errors/wire-error";
import type { StartOutcome } from "../contracts/runtime";
import { TAKING_OVER_LINE } from "../storage/lock/in-use";
import { Workspace } from "../storage/workspace";
import { startRuntime } from "./start-runtime";

// The CLI calls these for `troupe start --foreground` and `troupe serve`.
export { serve } from "./production/serve";
export { startRuntime };

function writeToLauncher(line: string): void {
  try {
    writeSync(1, line);
  } catch {
    // The process that launched this runtime has gone. The runtime goes on, for the next client.
  }
}

function reportToLauncher(outcome: StartOutcome): void {
  writeToLauncher(`${JSON.stringify(outcome)}\n`);
  if (outcome.kind !== "ready") process.exit(outcome.kind === "taken" ? 0 : 1);
}

function fail(cause: unknown): void {
  // The log belongs to the runtime that holds the folder, where nothing has gone wrong.
  if (!hasCode(cause, "WORKSPACE_IN_USE")) console.error(isDiskFull(cause) ? messageOf(cause) : cause);
  const fallback = troupeError("RUNTIME_UNAVAILABLE", `The Troupe runtime could not start: ${messageOf(cause)}`, {
    cause,
  });
  reportToLauncher({
    kind: "failed",
    error: toWireError(cause instanceof TroupeError ? cause : (diskFull(cause) ?? fallback)),
  });
}

// The CLI imports this file too, and then starts nothing by doing so.
const [, program, root = "", stateFolder = ""] = process.argv;
if (program === __filename) {
  const starting = startRuntime(new Workspace(root, stateFolder), {
    onProgress: () => writeToLauncher(TAKING_OVER_LINE),
  });
  starting.then((runtime) => reportToLauncher({ kind: runtime ? "ready" : "taken" }), fail);
}
