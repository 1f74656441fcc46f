import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { syncFolder } from "../../storage/atomic-file";
import { fileNameFor, type Workspace } from "../../storage/workspace";
import type { ActorRecord } from "../store/records";
import type { QualifiedName } from "./directory";

// The files in which durable actors and families keep their state, as far as the runtime deals with them.

/** A compaction that has not written for this long was interrupted. */
const ABANDONED_MS = 60_000;

/** State is kept by name and not by id, so that it passes to the next actor of that name. */
export function journalOf(workspace: Workspace, { name, namespace }: QualifiedName, isFamily: boolean): string {
  return workspace.path("actors", `${fileNameFor(namespace, name)}.${isFamily ? "family" : "actor"}.journal`);
}

/** Where the actor keeps its state if it is durable. */
export function journalOfRecord(workspace: Workspace, { name, namespace, isFamily }: ActorRecord): string | undefined {
  return name === undefined ? undefined : journalOf(workspace, { name, namespace }, isFamily);
}

export async function removeJournals(journals: readonly string[]): Promise<void> {
  for (const journal of journals) {
    await rm(`${journal}.tmp`, { force: true });
    if (!existsSync(journal)) continue;
    await rm(journal);
    syncFolder(dirname(journal));
  }
}

/**
 * Removes the copies that interrupted compactions have left, and the empty journals of actors that never stored anything.
 * It is synchronous, so that no actor can begin to use a journal between the check and the removal.
 */
export function tidyJournals(workspace: Workspace, inUse: ReadonlySet<string>, nowMs: number): void {
  const folder = workspace.path("actors");
  if (!existsSync(folder)) return;
  for (const name of readdirSync(folder)) {
    const path = join(folder, name);
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats?.isFile()) continue;
    const isUsed = inUse.has(path.replace(/\.tmp$/, ""));
    const isLeftCopy = name.endsWith(".journal.tmp") && (!isUsed || nowMs - stats.mtimeMs > ABANDONED_MS);
    const isLeftEmpty = name.endsWith(".journal") && !isUsed && stats.size === 0;
    if (isLeftCopy || isLeftEmpty) rmSync(path, { force: true });
  }
}
