import { createHash } from "node:crypto";
import { createReadStream, readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Clock } from "../base/clock";
import { ignore } from "../base/deferred";
import { KeyedLock } from "../base/keyed-lock";
import { messageOf } from "../base/thrown";
import { troupeError } from "../contracts/errors/errors";
import { isMissing, matchFiles } from "../storage/file-globs";
import { listed } from "../views/deploys";

/** What the globs of a `files` option have matched. */
export interface FilesOnDisk {
  /** The hash of the files' paths and contents. Absent if they could not be read. */
  readonly digest?: string | undefined;
  readonly warning?: string | undefined;
}

interface Scan extends FilesOnDisk {
  readonly hashes: ReadonlyMap<string, FileHash>;
  readonly startedMs: number;
  readonly endedMs: number;
  /** The processor time that the runtime used meanwhile. Unlike the duration, it does not grow on a busy machine. */
  readonly costMs: number;
}

interface FileHash {
  readonly hash: string;
  /** The file need not be read again while it has this stamp. */
  readonly stamp: string | undefined;
}

/** Synchronous calls are many times faster for small files, so a scan makes them, and gives way this often. */
const TURN_MS = 4;
const CHUNK_BYTES = 512 * 1024;
/** A file's times are coarse, so a second edit this soon after the first may leave them as they are. */
const TIME_GRAIN_MS = 2000;
/** A routine scan waits this many times the cost of the previous scan, so that many files cost an idle runtime little. */
const REST_FACTOR = 50;
const MAX_REST_MS = 60_000;
/** A scan that costs less than this is repeated for anyone who asks. */
const CHEAP_MS = 500;
/** Globs that are in use are scanned far more often than this. */
const FORGET_MS = 10 * MAX_REST_MS;

/**
 * Knows the hash of the files that each `files` option names. It holds the event loop only for moments, and reads a file
 * again only when its size or times have changed. The scans of one option take turns, so the latest has the newest facts.
 */
export class FileDigests {
  readonly #scans = new Map<string, Scan>();
  readonly #lock = new KeyedLock();

  constructor(
    private readonly root: string,
    private readonly clock: Clock,
  ) {}

  /** The answer is as of the latest scan, and empty before the first. */
  latest(globs: readonly string[]): FilesOnDisk {
    return this.#scans.get(keyOf(globs)) ?? {};
  }

  /** The hash of the files as they are now. Rejects if they cannot be read. */
  digestNow(globs: readonly string[], signal: AbortSignal): Promise<string> {
    return this.#lock.run(keyOf(globs), () => this.#scan(globs, signal), signal);
  }

  /** Scans again, unless that costs too much to repeat so soon. A failure becomes the `warning` of `latest`. */
  async refresh(globs: readonly string[], occasion: "routine" | "asked", signal: AbortSignal): Promise<void> {
    const key = keyOf(globs);
    const askedMs = this.clock.monotonicMs();
    const isDue = ({ startedMs, endedMs, costMs }: Scan): boolean => {
      if (occasion === "asked" && costMs < CHEAP_MS) return startedMs <= askedMs;
      return askedMs - endedMs >= Math.min(costMs * REST_FACTOR, MAX_REST_MS);
    };
    const scanIfDue = async (): Promise<void> => {
      const previous = this.#scans.get(key);
      if (!previous || isDue(previous)) await this.#scan(globs, signal);
    };
    await this.#lock.run(key, scanIfDue, signal).catch(ignore);
  }

  forgetUnused(): void {
    for (const [key, { endedMs }] of this.#scans) {
      if (this.clock.monotonicMs() - endedMs > FORGET_MS) this.#scans.delete(key);
    }
  }

  async #scan(globs: readonly string[], signal: AbortSignal): Promise<string> {
    const startedMs = this.clock.monotonicMs();
    const usageBefore = process.cpuUsage();
    const known = this.#scans.get(keyOf(globs))?.hashes ?? new Map<string, FileHash>();
    const remember = (found: FilesOnDisk, hashes: Scan["hashes"]): void => {
      const endedMs = this.clock.monotonicMs();
      const { user, system } = process.cpuUsage(usageBefore);
      this.#scans.set(keyOf(globs), { ...found, hashes, startedMs, endedMs, costMs: (user + system) / 1000 });
    };
    try {
      const { paths, unmatched } = await matchFiles(this.root, globs);
      const { digest, hashes } = await this.#hashAll(paths, known, signal);
      remember({ digest, warning: unmatchedWarning(unmatched) }, hashes);
      return digest;
    } catch (cause) {
      signal.throwIfAborted();
      const warning = `What "files" names cannot be read: ${messageOf(cause)}. Narrow the globs, or leave a path out with "!path".`;
      remember({ warning }, known);
      throw troupeError("INVALID_ARGUMENT", warning, { cause });
    }
  }

  async #hashAll(
    paths: readonly string[],
    known: Scan["hashes"],
    signal: AbortSignal,
  ): Promise<{ digest: string; hashes: Scan["hashes"] }> {
    const digest = createHash("sha256");
    const hashes = new Map<string, FileHash>();
    let turnEndsMs = 0;
    for (const path of paths) {
      if (this.clock.monotonicMs() > turnEndsMs) {
        await nextTurn(undefined, { signal });
        turnEndsMs = this.clock.monotonicMs() + TURN_MS;
      }
      const fileHash = await this.#hash(resolve(this.root, path), known.get(path), signal).catch((error: unknown) => {
        if (!isMissing(error)) throw error;
      });
      if (!fileHash) continue;
      hashes.set(path, fileHash);
      digest.update(`${path}\0${fileHash.hash}\0`);
    }
    return { digest: digest.digest("hex"), hashes };
  }

  async #hash(file: string, known: FileHash | undefined, signal: AbortSignal): Promise<FileHash | undefined> {
    const stats = statSync(file);
    // A link may lead to a pipe or a device, whose reading would never end.
    if (!stats.isFile()) return undefined;
    const stamp = [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join();
    if (known?.stamp === stamp) return known;
    const isSettled = Math.abs(this.clock.epochMs() - stats.ctimeMs) > TIME_GRAIN_MS;
    const hash = createHash("sha256");
    const isSmall = stats.size <= CHUNK_BYTES;
    const chunks = isSmall ? [readFileSync(file)] : createReadStream(file, { signal, highWaterMark: CHUNK_BYTES });
    for await (const chunk of chunks) hash.update(chunk as Buffer);
    return { hash: hash.digest("hex"), stamp: isSettled ? stamp : undefined };
  }
}

function keyOf(globs: readonly string[]): string {
  return JSON.stringify(globs);
}

function unmatchedWarning(globs: readonly string[]): string | undefined {
  if (globs.length === 0) return undefined;
  const quoted = listed(globs.map((glob) => `"${glob}"`));
  return `"files" finds no file for ${quoted}. Check the spelling: a glob is relative to the workspace.`;
}
