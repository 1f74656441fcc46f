import type { JobProgress } from "../../contracts/jobs/status";
import { writeFileAtomicSync } from "../../storage/atomic-file";

const WRITE_MS = 200;
/** More is kept than is shown, so that a secret across the cut is still found. */
const MAX_MESSAGE_LENGTH = 4096;

/** Keeps a job's latest progress in a file. That works from code that never yields, and with no runtime near. */
export class ProgressFile {
  #latest: JobProgress | undefined;
  #writtenMs = -Infinity;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly path: string) {}

  set(progress: JobProgress): void {
    this.#latest = progress;
    if (performance.now() - this.#writtenMs >= WRITE_MS) this.#write();
    else this.#timer ??= setTimeout(() => this.#write(), WRITE_MS).unref();
  }

  #write(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#writtenMs = performance.now();
    try {
      writeFileAtomicSync(
        this.path,
        JSON.stringify({ ...this.#latest, message: this.#latest?.message.slice(0, MAX_MESSAGE_LENGTH) }),
        { sync: false },
      );
    } catch {
      // A full disk must not cost the job for the sake of a figure.
    }
  }
}
