import { mkdirSync, mkdtempSync, realpathSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ignore } from "../base/deferred";
import { connectOptions } from "../contracts/options/common";
import type { ConnectOptions } from "../contracts/options/types";
import { isSupervised, processHome } from "../rpc/process-role";
import { TEMPORARY_PREFIX, Workspace } from "../storage/workspace";
import { Client } from "./client";
import { defaultNamespace } from "./namespace";
import { Troupe } from "./troupe";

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
  const workspace = checked.workspace === undefined ? homeWorkspace() : Workspace.find(checked.workspace);
  const { client, release } = checked.temporary ? temporaryClient(workspace.root) : borrowClient(workspace);
  const troupe = new Troupe(client, namespace, release);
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
  return sharedClient(homeWorkspace()).client;
}

/** A client, and the function with which `Troupe.close` lets go of it. */
interface BorrowedClient {
  readonly client: Client;
  readonly release: () => Promise<void> | void;
}

function temporaryClient(root: string): BorrowedClient {
  // The temporary folder itself may have been cleaned away.
  mkdirSync(tmpdir(), { recursive: true, mode: 0o700 });
  const stateFolder = realpathSync.native(mkdtempSync(join(tmpdir(), TEMPORARY_PREFIX)));
  const client = new Client(new Workspace(root, stateFolder), { role: "program" });
  const release = async (): Promise<void> => {
    // A runtime that does not answer exits by itself when it finds its state folder gone.
    const outcome = await client.control.stopRuntime().catch(ignore);
    for (const warning of outcome?.warnings ?? []) console.warn(`troupe: ${warning}`);
    client.close();
    await rm(stateFolder, { recursive: true, force: true, maxRetries: 5 });
  };
  return { client, release };
}

function borrowClient(workspace: Workspace): BorrowedClient {
  const shared = sharedClient(workspace);
  shared.users++;
  const release = (): void => {
    shared.users--;
    if (shared.users > 0) return;
    clients.delete(workspace.stateFolder);
    shared.client.close();
  };
  return { client: shared.client, release };
}

interface SharedClient {
  readonly client: Client;
  users: number;
}

/** A process has one client for each runtime, however often it connects. */
const clients = new Map<string, SharedClient>();

function sharedClient(workspace: Workspace): SharedClient {
  let shared = clients.get(workspace.stateFolder);
  if (!shared) {
    const isWorker = isSupervised() && processHome()?.stateFolder === workspace.stateFolder;
    const client = new Client(workspace, { role: isWorker ? "worker" : "program" });
    // A worker is itself a user of its client, for the handles that arrive in calls, so user code cannot close that
    // client.
    shared = { client, users: isWorker ? 1 : 0 };
    clients.set(workspace.stateFolder, shared);
  }
  return shared;
}

function homeWorkspace(): Workspace {
  const home = processHome();
  return home ? new Workspace(home.root, home.stateFolder) : Workspace.find(undefined);
}
