import {
  closeSync,
  existsSync,
  fstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  writeSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { rotatedPath } from "../storage/log-reader";

export interface LogWriter {
  write(chunk: Uint8Array): void;
  close(): void;
}

/** All pool workers write to one log. */
export const POOL_LOG = "pool";

const MAX_LOG_BYTES = 5 * 1024 * 1024;
const MAX_UNUSED_LOGS = 200;

/** The workers' log files. Each keeps between 5 and 10 MiB of its latest output. */
export class Logs {
  readonly #open = new Map<string, { readonly file: LogFile; users: number }>();

  /** `openCopy` gives a further writer for all that is written to a log, if that log is to be shown elsewhere too. */
  constructor(
    private readonly folder: string,
    private readonly openCopy?: (name: string) => LogWriter | undefined,
  ) {}

  path(name: string): string {
    return join(this.folder, `${name}.log`);
  }

  /** The caller owns the writer, and must close it. Writers with the same name share a file. */
  open(name: string): LogWriter {
    const shared = this.#open.get(name) ?? { file: new LogFile(this.path(name)), users: 0 };
    this.#open.set(name, shared);
    shared.users++;
    const copy = this.openCopy?.(name);
    return {
      write: (chunk) => {
        shared.file.write(chunk);
        copy?.write(chunk);
      },
      close: () => {
        copy?.close();
        if (--shared.users > 0) return;
        shared.file.close();
        this.#open.delete(name);
      },
    };
  }

  /** Adds a line of the runtime's own to a log. */
  note(name: string, text: string): void {
    const log = this.open(name);
    log.write(Buffer.from(`[troupe ${new Date().toISOString()}] ${text}\n`));
    log.close();
  }

  /** The names of the logs on disk, least recently written first. */
  names(prefix = ""): string[] {
    const modifiedMs = (name: string): number => statSync(this.path(name), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    return readdirSync(this.folder)
      .filter((file) => file.startsWith(prefix) && file.endsWith(".log") && file !== "runtime.log")
      .map((file) => basename(file, ".log"))
      .map((name) => ({ name, at: modifiedMs(name) }))
      .sort((a, b) => a.at - b.at)
      .map(({ name }) => name);
  }

  /** Removes the oldest of the logs that are neither open nor `inUse`. A log that only gets notes is never open. */
  prune(inUse: ReadonlySet<string>): void {
    const unused = this.names().filter((name) => !this.#open.has(name) && !inUse.has(name));
    for (const name of unused.slice(0, -MAX_UNUSED_LOGS)) this.remove(name);
  }

  remove(name: string): void {
    for (const path of [this.path(name), rotatedPath(this.path(name))]) rmSync(path, { force: true });
  }
}

class LogFile implements LogWriter {
  #descriptor: number | undefined;
  #size = 0;

  constructor(private readonly path: string) {}

  write(chunk: Uint8Array): void {
    try {
      if (this.#descriptor === undefined) {
        const folder = dirname(this.path);
        // This is not recursive, so that a state folder which has been deleted does not come back.
        if (!existsSync(folder)) mkdirSync(folder, { mode: 0o700 });
        this.#descriptor = openSync(this.path, "a", 0o600);
        this.#size = fstatSync(this.#descriptor).size;
      }
      this.#size += writeSync(this.#descriptor, chunk);
      if (this.#size < MAX_LOG_BYTES) return;
      this.close();
      renameSync(this.path, rotatedPath(this.path));
      closeSync(openSync(this.path, "a", 0o600));
    } catch {
      // On a full disk log lines are lost, but the worker must go on.
    }
  }

  close(): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
  }
}
