import { troupeError } from "../contracts/errors/errors";
import { connectOptions } from "../contracts/options/common";
import type { ConnectOptions } from "../contracts/options/types";
import { isSupervised, processHome } from "../rpc/process-role";
import { currentIsolation, ownIsolation, rootToUse, workspaceToUse } from "../storage/isolation";
import { Workspace } from "../storage/workspace";
import { Client } from "./client";
import { claimIsolation, removeIsolatedRuntimes } from "./isolate-process";
import { defaultNamespace } from "./namespace";
import { type BorrowedClient, borrowClient, sharedClient } from "./shared-clients";
import { privateWorkspace, removeTemporaryRuntime } from "./temporary-runtime";
import { Troupe } from "./troupe";
import { TroupeUnderTest } from "./under-test/troupe-under-test";

/**
 * Connects to the workspace's runtime, and starts it if none is running.
 *
 * @example
 * await using troupe = await connect();
 * const hits = await troupe.actors.spawn(Counter, { name: "hits" });
 */
export async function connect(options: ConnectOptions = {}): Promise<Troupe> {
  const checked = connectOptions.check(options, "options of connect()");
  const namespace = checked.namespace ?? defaultNamespace();
  const { client, release } = clientFor(checked);
  const Connection = reachesDefaultOfTest(checked) ? TroupeUnderTest : Troupe;
  const troupe = new Connection(client, namespace, release);
  try {
    await client.control.connect();
    return troupe;
  } catch (error) {
    await troupe.close();
    throw error;
  }
}

/** @internal The client through which a worker's code reaches its own runtime. It connects when first used. */
export function homeClient(): Client {
  return sharedClient(defaultWorkspace()).client;
}

function clientFor({ workspace, temporary, asDefault }: ConnectOptions): BorrowedClient {
  if (temporary) {
    const root = rootToUse(workspace ?? processHome()?.root);
    return asDefault ? defaultClient(root) : privateClient(root);
  }
  if (asDefault) {
    throw troupeError("INVALID_ARGUMENT", `Only a temporary runtime can be made the default. Add "temporary: true".`);
  }
  return borrowClient(workspace === undefined ? defaultWorkspace() : workspaceToUse(workspace));
}

function reachesDefaultOfTest({ temporary, asDefault }: ConnectOptions): boolean {
  const isPrivate = temporary === true && asDefault !== true;
  return !isPrivate && !isSupervised() && currentIsolation() !== undefined;
}

function privateClient(root: string): BorrowedClient {
  const client = new Client(privateWorkspace(root), { role: "program" });
  return { client, release: () => removeTemporaryRuntime(client) };
}

function defaultClient(root: string): BorrowedClient {
  const client = new Client(claimIsolation(root), { role: "program" });
  return { client, release: () => removeIsolatedRuntimes().finally(() => client.close()) };
}

function defaultWorkspace(): Workspace {
  const home = processHome();
  // A program under `troupe run` may itself be a test.
  return home && !ownIsolation() ? new Workspace(home.root, home.stateFolder) : workspaceToUse(undefined);
}
