import { statSync } from "node:fs";

/** An `envFile` as it was when an actor started. Only its size and time are kept, because its values are secrets. */
export class EnvFileAtStart {
  readonly #stamp: string;

  constructor(private readonly path: string) {
    this.#stamp = stampOf(path);
  }

  /** Making or deleting the file counts too. */
  get isEdited(): boolean {
    return stampOf(this.path) !== this.#stamp;
  }
}

function stampOf(path: string): string {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    // A folder named .env is often a Python virtual environment.
    return stats?.isFile() ? `${stats.size}:${stats.mtimeMs}` : "missing";
  } catch {
    return "missing";
  }
}
