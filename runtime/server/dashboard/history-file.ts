import { existsSync } from "node:fs";
import { appendFile, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { buf as crc32 } from "crc-32";
import { writeFileAtomic } from "../../storage/atomic-file";
import { freeBytes } from "../../storage/disk-space";
import { confirmLease } from "../../storage/lock/lease";
import type { Entry } from "./archive";

/** The file is due for a rewrite when it has grown by this much, or by a quarter if that is more. */
const MIN_GROWTH_BYTES = 256 * 1024;
/** History leaves the last of a disk's room to the state that matters. */
const SPARED_BYTES = 1024 * 1024;
/** How long the work on the file may keep the thread before requests get a turn. */
const TURN_MS = 2;

/**
 * The history's entries on disk: a line for each, with a checksum, a space and its JSON.
 *
 * This is no `Journal`, which blocks until the disk has each record. The same thread serves HTTP, and charts are not
 * worth a request's wait. So nothing here is synced, and long work is done in short turns. Calls must not overlap.
 */
export class HistoryFile {
  #rewrittenBytes = 0;
  #appendedBytes = 0;

  constructor(readonly path: string) {}

  get exists(): boolean {
    return existsSync(this.path);
  }

  get hasGrown(): boolean {
    return this.#appendedBytes > Math.max(MIN_GROWTH_BYTES, this.#rewrittenBytes / 4);
  }

  /** Visits the entries up to the first line that is damaged, if there is one. */
  async read(visit: (entry: Entry) => void): Promise<"whole" | "damaged"> {
    const bytes = await readFile(this.path);
    // No write leaves the file empty, but a power cut may.
    if (bytes.length === 0) return "damaged";
    for await (const line of inTurns(linesOf(bytes))) {
      const space = line.indexOf(" ");
      const json = line.subarray(space + 1);
      if (line.toString("latin1", 0, space) !== String(crc32(json))) return "damaged";
      visit(JSON.parse(json.toString()) as Entry);
    }
    return "whole";
  }

  async append(entries: readonly Entry[]): Promise<void> {
    const bytes = await this.#encode(entries);
    confirmLease();
    await appendFile(this.path, bytes, { mode: 0o600 });
    this.#appendedBytes += bytes.length;
  }

  async rewrite(entries: readonly Entry[]): Promise<void> {
    const bytes = await this.#encode(entries);
    await writeFileAtomic(this.path, bytes, { sync: false });
    this.#rewrittenBytes = bytes.length;
    this.#appendedBytes = 0;
  }

  /** Throws if the disk has no room for the result. */
  async #encode(entries: readonly Entry[]): Promise<Buffer> {
    const pieces: Buffer[] = [];
    for await (const entry of inTurns(entries)) {
      const json = Buffer.from(JSON.stringify(entry));
      pieces.push(Buffer.from(`${crc32(json)} `), json, Buffer.from("\n"));
    }
    const bytes = Buffer.concat(pieces);
    if (freeBytes(dirname(this.path)) < SPARED_BYTES + bytes.length) throw new Error("the disk is full, or nearly so");
    return bytes;
  }
}

function* linesOf(bytes: Buffer): Generator<Buffer> {
  for (let start = 0; start < bytes.length;) {
    const newline = bytes.indexOf("\n", start);
    const end = newline < 0 ? bytes.length : newline;
    yield bytes.subarray(start, end);
    start = end + 1;
  }
}

/** Lets the event loop run whenever the caller has spent `TURN_MS` on the items. */
async function* inTurns<Item>(items: Iterable<Item>): AsyncGenerator<Item> {
  let turnStartMs = performance.now();
  for (const item of items) {
    yield item;
    if (performance.now() - turnStartMs < TURN_MS) continue;
    await nextTurn();
    turnStartMs = performance.now();
  }
}
