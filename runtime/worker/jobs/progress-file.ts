import type { JobProgress } from "../../contracts/jobs/status";
import { writeFileAtomicSync } from "../../storage/atomic-file";

const MIN_WRITE_GAP_MS = 200;
/** More is kept than is shown, so that a secret which straddles the end of the shown part is still masked. */
const MAX_MESSAGE_LENGTH = 4096;

/**
 * Keeps a job's latest progress in a file. Unlike a message, a file can be written by code that never yields to the event
 * loop, and on a node that has no connection to the runtime.
 */
export class ProgressFile {
  #latest: JobProgress | undefined;
  #writtenMs = -Infinity;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly path: string) {}

  set(progress: JobProgress): void {
    this.#latest = progress;
    if (performance.now() - this.#writtenMs >= MIN_WRITE_GAP_MS) this.#write();
    else this.#timer ??= setTimeout(() => this.#write(), MIN_WRITE_GAP_MS).unref();
  }

  #write(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#writtenMs = performance.now();
    const progress = { ...this.#latest, message: this.#latest?.message.slice(0, MAX_MESSAGE_LENGTH) };
    try {
      writeFileAtomicSync(this.path, JSON.stringify(progress), { sync: false });
    } catch {
      // The job must not fail because its progress cannot be written, as on a full disk.
    }
  }
}
