import { writeSync } from "node:fs";
import { chmod } from "node:fs/promises";
import { ignore } from "../base/deferred";
import { messageOf } from "../base/thrown";
import { diskFull, troupeError, TroupeError } from "../contracts/errors/errors";
import { toWireError } from "../contracts/errors/wire-error";
import type { StartOutcome } from "../contracts/runtime";
import { Workspace } from "../storage/workspace";
import { acquireLock } from "./lock";
import { LocalWorkers } from "./workers/local-workers";

/** Makes this process the workspace's runtime, unless another process already is. `troupe start --foreground` calls it directly. */
export async function serve(root: string, stateFolder: string): Promise<"ready" | "taken"> {
  const workspace = new Workspace(root, stateFolder);
  delete process.env.ELECTRON_RUN_AS_NODE;
  workspace.prepare();
  // Copying the folder or restoring it from a backup may have made it readable to others. Some file systems have no modes.
  await chmod(workspace.stateFolder, 0o700).catch(ignore);
  process.chdir(workspace.stateFolder);
  if (!(await acquireLock(workspace.stateFolder))) return "taken";
  process.chdir(workspace.root);

  // The first worker starts while the rest of the runtime loads.
  const workers = new LocalWorkers(workspace);
  // One failed task is no reason to take every actor down.
  process.on("unhandledRejection", (error) => console.error("A task of the runtime failed:", error));
  const { Runtime } = await import("./runtime");
  const runtime = await Runtime.start(workspace, workers);
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => void runtime.stop(`it got ${signal}`));
  return "ready";
}

function reportToLauncher(outcome: StartOutcome): void {
  try {
    writeSync(1, `${JSON.stringify(outcome)}\n`);
  } catch {
    // The process that launched this runtime has gone. The runtime goes on, for the next client.
  }
  if (outcome.kind !== "ready") process.exit(outcome.kind === "taken" ? 0 : 1);
}

function fail(cause: unknown): void {
  console.error(cause);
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
if (program === __filename) serve(root, stateFolder).then((kind) => reportToLauncher({ kind }), fail);
