import { mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { ignore } from "../base/deferred";
import { temporaryFolder } from "../storage/isolation";
import { TEMPORARY_PREFIX, Workspace } from "../storage/workspace";
import type { Client } from "./client";

/** The project at `root`, with a new state folder that nobody else knows of. */
export function privateWorkspace(root: string): Workspace {
  return new Workspace(root, mkdtempSync(join(temporaryFolder(), TEMPORARY_PREFIX)));
}

/** Stops the client's runtime, closes the client, and removes the state folder. */
export async function removeTemporaryRuntime(client: Client): Promise<void> {
  // A runtime that does not answer exits by itself when it finds its state folder gone.
  const outcome = await client.control.stopRuntime().catch(ignore);
  for (const warning of outcome?.warnings ?? []) console.warn(`troupe: ${warning}`);
  client.close();
  await rm(client.workspace.stateFolder, { recursive: true, force: true, maxRetries: 5 });
}
