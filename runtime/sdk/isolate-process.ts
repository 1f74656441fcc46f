// Begins and ends the isolation of a test's process. `storage/isolation.ts` says what an isolation is.
import { existsSync, rmSync } from "node:fs";
import { troupeError } from "../contracts/errors/errors";
import { isSupervised, redirectEarlierCopies } from "../rpc/process-role";
import {
  currentIsolation,
  type Isolation,
  newIsolation,
  ownIsolation,
  setOwnIsolation,
  stateFoldersOf,
  workspaceToUse,
} from "../storage/isolation";
import { Workspace } from "../storage/workspace";
import { Client } from "./client";
import { realWorkspacesInUse } from "./shared-clients";
import { removeTemporaryRuntime } from "./temporary-runtime";

/**
 * @internal From now on, `connect()` goes to a temporary runtime, which starts only if somebody connects. The project
 * is looked for from `folder` upward. Calling this again is harmless.
 */
export function isolateProcess(folder?: string): void {
  if (isSupervised()) return;
  // A parent that holds a default runtime open, such as a test runner's global setup, means it to be shared.
  if (!ownIsolation() && currentIsolation()?.phase === "claimed") return;
  const isolation = ownIsolation() ?? begin(Workspace.find(undefined, folder).root);
  setOwnIsolation({ ...isolation, startsOnDemand: true });
  if (isolation.phase !== "stopping") redirectEarlierCopies(workspaceToUse(undefined));
}

/**
 * @internal Makes the temporary runtime of the project at `root` the default, until `removeIsolatedRuntimes`. If that
 * runtime has been started on demand already, it is taken over, so that the test sees what its imports have done.
 */
export function claimIsolation(root: string): Workspace {
  if (isSupervised()) {
    const message = `"asDefault" is for tests. In an actor, a function or a job, connect() always means the runtime that runs it.`;
    throw troupeError("INVALID_ARGUMENT", message);
  }
  const isolation = ownIsolation() ?? begin(root);
  if (isolation.phase !== "unclaimed") {
    const message = `A process has one default runtime at a time. Await the close() of the earlier one first, or reach it with a plain connect(). Tests that run at the same time can each have a private runtime, with connect({ temporary: true }).`;
    throw troupeError("INVALID_ARGUMENT", message);
  }
  setOwnIsolation({ ...isolation, root, phase: "claimed" });
  const workspace = workspaceToUse(root);
  redirectEarlierCopies(workspace);
  return workspace;
}

/**
 * @internal Stops the isolation's runtimes and removes their state. The next runtime has the same path, so a connection
 * that the code under test has cached finds it.
 */
export async function removeIsolatedRuntimes(): Promise<void> {
  const isolation = ownIsolation();
  if (!isolation) return;
  setOwnIsolation({ ...isolation, phase: "stopping" });
  try {
    const workspaces = stateFoldersOf(isolation).map((folder) => new Workspace(isolation.root, folder));
    const clients = workspaces.map((workspace) => new Client(workspace, { role: "program" }));
    await Promise.all(clients.map(removeTemporaryRuntime));
  } finally {
    const latest = ownIsolation() ?? isolation;
    setOwnIsolation({ ...latest, phase: "unclaimed", removals: latest.removals + 1 });
  }
}

function begin(root: string): Isolation {
  const [realRoot] = realWorkspacesInUse();
  if (realRoot !== undefined) {
    throw troupeError(
      "INVALID_ARGUMENT",
      `This process has already connected to the real workspace ${realRoot}, and a test could change it through that connection. ` +
        `A module may call connect() as it is imported. Import "troupe/testing" before that module, or add the plugin from "troupe/vite".`,
    );
  }
  const isolation = newIsolation(root);
  // A runner that gives each test file a context of its own would otherwise collect a listener for each file.
  if (!currentIsolation()) process.once("exit", () => removeUnusedFolders(isolation));
  return isolation;
}

/** A runtime removes its own folder. But `troupe run` puts its bundle there without starting a runtime. */
function removeUnusedFolders(isolation: Isolation): void {
  for (const folder of stateFoldersOf(isolation)) {
    const hasRuntime = existsSync(new Workspace(isolation.root, folder).runtimeFile);
    if (!hasRuntime) rmSync(folder, { recursive: true, force: true });
  }
}
