import { randomBytes } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { Clock } from "../../base/clock";
import { isDiskFull } from "../../base/system-errors";
import { messageOf } from "../../base/thrown";
import type { Impairment } from "../../contracts/condition";
import { troupeError, TroupeError } from "../../contracts/errors/errors";
import { freeBytes, hasNoRoom, MIN_FREE_BYTES } from "../../storage/disk-space";
import type { RowJournal } from "./row-journal";

/** For this long after rows were refused, the disk counts as full unless it has room for as many again. */
const REFUSAL_MS = 5000;

const DISK_FULL =
  "it cannot take rows, because the disk is full. Make room, or take batches from it, which frees the room of their rows.";

/** A write that failed. `atMs` is on the monotonic clock. */
interface Refusal {
  readonly error: unknown;
  readonly bytes: number;
  readonly atMs: number;
}

/** Knows whether a batcher can store rows now, even while nobody tries to. */
export class RoomWatch {
  readonly #probePath: string;
  #problem: string | undefined;
  #refusal: Refusal | undefined;

  constructor(
    path: string,
    private readonly journal: RowJournal,
    private readonly clock: Clock,
  ) {
    this.#probePath = `${path}.probe.tmp`;
    rmSync(this.#probePath, { force: true });
  }

  get isShort(): boolean {
    return this.#problem !== undefined;
  }

  /** A batcher that is done takes no rows anyway. */
  get impairment(): Impairment | undefined {
    return this.#problem === undefined || this.journal.isDone ? undefined : { kind: "FAILING", message: this.#problem };
  }

  noteStored(): void {
    this.#problem = undefined;
    this.#refusal = undefined;
  }

  noteRefused(error: unknown, bytes: number): void {
    this.#problem = problemOf(error);
    if (error !== this.#refusal?.error) this.#refusal = { error, bytes, atMs: this.clock.monotonicMs() };
  }

  /**
   * Repeats a recent refusal if the disk is still full. Producers that keep trying would otherwise take the little room
   * that the runtime frees in order to record a deletion.
   */
  throwIfStillFull(): void {
    const error = this.#recentRefusal?.error;
    if (isDiskFull(error) && hasNoRoom(dirname(this.#probePath))) throw error;
  }

  check(): void {
    try {
      if (freeBytes(dirname(this.#probePath)) < MIN_FREE_BYTES + (this.#recentRefusal?.bytes ?? 0)) {
        this.#problem = DISK_FULL;
        return;
      }
      this.journal.holdRoom();
      if (this.isShort) this.#probe();
      this.#problem = undefined;
    } catch (error) {
      this.#problem = problemOf(error);
    }
  }

  get #recentRefusal(): Refusal | undefined {
    return this.#refusal && this.clock.monotonicMs() - this.#refusal.atMs < REFUSAL_MS ? this.#refusal : undefined;
  }

  /** Only a write shows that a quota has been raised, or that a disk works again. */
  #probe(): void {
    try {
      writeFileSync(this.#probePath, randomBytes(MIN_FREE_BYTES), { mode: 0o600 });
    } finally {
      rmSync(this.#probePath, { force: true });
    }
  }
}

/** The error of a call whose write was refused. `what` completes "could not", and says what stays as it was. */
export function storageFailed(name: string, what: string, error: unknown): Error {
  const cause = systemErrorOf(error);
  const advice = isDiskFull(error) ? "Make room on the disk" : "Check the disk";
  const message = `Batcher "${name}" could not ${what}: ${messageOf(cause)}. ${advice}, and try again.`;
  return troupeError("STORAGE_FAILED", message, { cause });
}

function problemOf(error: unknown): string {
  if (isDiskFull(error)) return DISK_FULL;
  return `it cannot write its files (${messageOf(systemErrorOf(error))}). Check the disk.`;
}

function systemErrorOf(error: unknown): unknown {
  return error instanceof TroupeError ? (error.cause ?? error) : error;
}
