import { rmSync } from "node:fs";
import { readdir, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Clock } from "../../base/clock";
import { ignore } from "../../base/deferred";
import { confirmLease } from "../../storage/lock/lease";
import { WEEK_MS } from "../janitor";

/** An empty file that says that the user has asked for the batcher to be deleted. */
const DELETED = "deleted";
/** An empty file whose age says since when no record has referred to the batcher. */
const UNCLAIMED = "unclaimed";

/**
 * The folder of the batchers' files, each of which is named `<id>.<something>`.
 *
 * Files without a record are of two kinds. Those of an interrupted delete are marked, and go at once. The others may
 * hold rows that somebody still wants, because `state.json` was restored from an older copy. They are kept for a week.
 */
export class BatcherFiles {
  readonly #announced = new Set<string>();

  constructor(
    private readonly folder: string,
    private readonly clock: Clock,
    private readonly warn: (message: string) => void,
  ) {}

  journalOf(id: string): string {
    return this.#path(id, "journal");
  }

  /** Call this before the record is removed. Without the mark, a kill only makes the files stay for longer. */
  async markDeleted(id: string): Promise<void> {
    await writeFile(this.#path(id, DELETED), "", { mode: 0o600 }).catch(ignore);
  }

  /** For a batcher that has a record after all. */
  unmark(id: string): void {
    try {
      for (const mark of [DELETED, UNCLAIMED]) rmSync(this.#path(id, mark), { force: true });
    } catch {
      // The batcher's own start reports a folder that cannot be used.
    }
  }

  async remove(id: string): Promise<void> {
    const names = (await this.#namesById()).get(id) ?? [];
    // The mark goes last, so that whatever a kill leaves is still known to be unwanted.
    const mark = `${id}.${DELETED}`;
    for (const name of [...names.filter((other) => other !== mark), mark]) {
      confirmLease();
      await rm(join(this.folder, name), { force: true });
    }
  }

  async tidy(hasRecord: (id: string) => boolean): Promise<void> {
    for (const [id, names] of await this.#namesById()) {
      if (hasRecord(id)) continue;
      if (!names.includes(`${id}.${DELETED}`) && (await this.#mayHoldRows(names))) await this.#keepForWeek(id);
      else await this.remove(id);
    }
  }

  async #keepForWeek(id: string): Promise<void> {
    const mark = this.#path(id, UNCLAIMED);
    await writeFile(mark, "", { flag: "wx", mode: 0o600 }).catch(ignore);
    const nowMs = this.clock.epochMs();
    const untilMs = ((await stat(mark).catch(ignore))?.mtimeMs ?? nowMs) + WEEK_MS;
    const files = this.#path(id, "*");
    if (nowMs > untilMs) {
      await this.remove(id);
      this.warn(`Removed the rows in ${files}, which had belonged to no batcher for a week.`);
    } else if (!this.#announced.has(id)) {
      this.#announced.add(id);
      const day = new Date(untilMs).toISOString().slice(0, 10);
      this.warn(
        `The rows in ${files} belong to no batcher, as after state.json was restored from a copy, and will be removed on ${day}. To get them back, create a batcher, run "troupe stop", and replace its files with these, renamed to its id.`,
      );
    }
  }

  async #mayHoldRows(names: readonly string[]): Promise<boolean> {
    const journals = names.filter((name) => /\.journal(\.\d+)?$/.test(name));
    const stats = await Promise.all(journals.map((name) => stat(join(this.folder, name)).catch(ignore)));
    return stats.some((found) => found && found.size > 0);
  }

  /** Leaves out files that are not Troupe's, such as a copy that the user has made. */
  async #namesById(): Promise<Map<string, string[]>> {
    const byId = new Map<string, string[]>();
    for (const name of await readdir(this.folder).catch(() => [])) {
      const id = /^([^.]+)\.((journal|progress|reserve|deleted|unclaimed)(\.-?\d+)?|.*\.tmp)$/.exec(name)?.[1];
      if (id !== undefined) byId.set(id, [...(byId.get(id) ?? []), name]);
    }
    return byId;
  }

  #path(id: string, ending: string): string {
    return join(this.folder, `${id}.${ending}`);
  }
}
