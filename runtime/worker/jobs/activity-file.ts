import { writeFileAtomicSync } from "../../storage/atomic-file";

const WRITE_GAP_MS = 200;

/**
 * Keeps the latest of something that a job tells of itself, such as its progress, in a file. Unlike a message, a file can
 * be written by code that never yields to the event loop, and on a node that has no connection to the runtime.
 *
 * However often the job has news, the file is written five times a second on average.
 */
export class ActivityFile {
  /** When the writes so far would have been over, had each waited for its turn. */
  #busyUntilMs = -Infinity;
  #timer: NodeJS.Timeout | undefined;

  /** `latest` gives what is to be written. After a quiet time, `burst` changes in a row are all written at once. */
  constructor(
    private readonly path: string,
    private readonly latest: () => unknown,
    private readonly burst = 1,
  ) {}

  noteChange(): void {
    const isTurn = this.#busyUntilMs - performance.now() <= (this.burst - 1) * WRITE_GAP_MS;
    if (isTurn) this.#write();
    else this.#timer ??= setTimeout(() => this.#write(), WRITE_GAP_MS).unref();
  }

  /** Writes a change that is still waiting for its turn. */
  flush(): void {
    if (this.#timer) this.#write();
  }

  #write(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#busyUntilMs = Math.max(this.#busyUntilMs, performance.now()) + WRITE_GAP_MS;
    try {
      writeFileAtomicSync(this.path, JSON.stringify(this.latest()), { sync: false });
    } catch {
      // The job must not fail because this cannot be written, as on a full disk.
    }
  }
}
