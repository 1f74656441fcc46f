import { Workspace } from "../io/workspace";
import { Client } from "./client";
import { processContext } from "./process-context";
import { Troupe } from "./troupe";

export interface ConnectOptions {
  /**
   * The project's folder. Default: in a worker or under `troupe run`, that of the runtime; elsewhere the nearest folder
   * upward with `.troupe/` or `troupe.json`, or else the current one.
   */
  workspace?: string;
}

/**
 * Connects to the workspace's runtime, and starts it if none is running.
 *
 * @example
 * await using troupe = await connect();
 * const hits = await troupe.actors.spawn(Counter, { name: "hits" });
 */
export async function connect(options: ConnectOptions = {}): Promise<Troupe> {
  const workspace = options.workspace === undefined ? homeWorkspace() : Workspace.find(options.workspace);
  const shared = sharedClient(workspace);
  shared.users++;
  const troupe = new Troupe(shared.client, () => {
    if (--shared.users > 0) return;
    clients.delete(workspace.stateFolder);
    shared.client.close();
  });
  try {
    await shared.client.control.connect();
    return troupe;
  } catch (error) {
    await troupe.close();
    throw error;
  }
}

/** The client through which a worker's code reaches its own runtime. It connects when first used. */
export function homeClient(): Client {
  return sharedClient(homeWorkspace()).client;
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
    const { home } = processContext;
    const isWorker = home?.isWorker === true && home.stateFolder === workspace.stateFolder;
    // A worker is itself a user of its client, for the handles that arrive in calls.
    shared = { client: new Client(workspace, { role: isWorker ? "worker" : "program" }), users: isWorker ? 1 : 0 };
    clients.set(workspace.stateFolder, shared);
  }
  return shared;
}

function homeWorkspace(): Workspace {
  const { home } = processContext;
  return home ? new Workspace(home.root, home.stateFolder) : Workspace.find(undefined);
}
