import { currentNode } from "../base/node-executable";
import { sharedBetweenCopies } from "../contracts/shared-state";
import { isSupervised, processHome } from "../rpc/process-role";
import { ownIsolation, refuseIfClosed } from "../storage/isolation";
import type { Workspace } from "../storage/workspace";
import { Client } from "./client";
import { Control } from "./control/control";
import type { Launcher } from "./control/launch";

/** A client, and the function with which `Troupe.close` lets go of it. */
export interface BorrowedClient {
  readonly client: Client;
  readonly release: () => Promise<void> | void;
}

interface SharedClient {
  readonly client: Client;
  users: number;
}

/** A process has one client for each runtime, however often it connects. */
const clients = new Map<string, SharedClient>();
/** By state folder, the idle connections that keep an isolation's runtimes from stopping. */
const idleConnections = new Map<string, Control>();
/** The workspace of each client that is open, in any copy of the SDK. */
const copies = sharedBetweenCopies<{ clientWorkspaces: Set<Workspace> }>();

export function borrowClient(workspace: Workspace): BorrowedClient {
  const shared = sharedClient(workspace);
  const { client } = shared;
  shared.users++;
  const release = (): Promise<void> | void => {
    shared.users--;
    if (shared.users > 0) return;
    clients.delete(workspace.stateFolder);
    copies.clientWorkspaces?.delete(client.workspace);
    const isolation = ownIsolation();
    const isIsolated = isolation !== undefined && workspace.stateFolder.startsWith(isolation.prefix);
    return isIsolated ? keepRuntime(workspace).finally(() => client.close()) : client.close();
  };
  return { client, release };
}

export function sharedClient(workspace: Workspace): SharedClient {
  let shared = clients.get(workspace.stateFolder);
  if (!shared) {
    const isWorker = isSupervised() && processHome()?.stateFolder === workspace.stateFolder;
    const client = new Client(workspace, { role: isWorker ? "worker" : "program", launcher });
    // A worker is itself a user of its client, for the handles that arrive in calls, so user code cannot close that
    // client.
    shared = { client, users: isWorker ? 1 : 0 };
    clients.set(workspace.stateFolder, shared);
    copies.clientWorkspaces ??= new Set();
    copies.clientWorkspaces.add(workspace);
  }
  return shared;
}

/** The roots of the real workspaces to which this process has a connection. */
export function realWorkspacesInUse(): string[] {
  const workspaces = [...(copies.clientWorkspaces ?? [])];
  return workspaces.filter((workspace) => !workspace.isTemporary).map(({ root }) => root);
}

/** A temporary runtime stops soon after its last client has gone, but a test's state must outlast each `close()`. */
async function keepRuntime(workspace: Workspace): Promise<void> {
  const connection = idleConnections.get(workspace.stateFolder) ?? new Control(workspace, { role: "program" });
  idleConnections.set(workspace.stateFolder, connection);
  await connection.attach();
}

function launcher(): Promise<Launcher> {
  refuseIfClosed();
  return Promise.resolve({ node: currentNode(), environment: process.env });
}
