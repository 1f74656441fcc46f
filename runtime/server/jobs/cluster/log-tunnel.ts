import { closeSync, constants, openSync, statSync, writeSync } from "node:fs";
import { writeFileAtomicSync } from "../../../storage/atomic-file";
import { type JobPaths, readIfThere } from "../../../storage/job-folder";
import { LogReader } from "../../../storage/log-reader";
import type { JobEnding } from "../job-files";

// Ray has no way to fetch a job's files. Without a shared folder they travel as marked lines of the job's log, each of
// which says where its bytes belong, so that reading the log again from its start does no harm.

export interface LogTunnelSettings {
  /** What each line begins with. Nothing that the job's set-up prints can know it. */
  readonly mark: string;
  /** How long the logs were when this task was submitted. */
  readonly offsets: Readonly<Record<Log, number>>;
}

type Log = (typeof LOGS)[number];
type Parcel =
  | { readonly file: Log; readonly at: number; readonly text: string }
  | { readonly file: (typeof FILES)[number]; readonly at: number; readonly size: number; readonly base64: string };

const LOGS = ["stdout", "stderr"] as const;
/** The news comes last, since it speaks of the others. */
const FILES = ["progress", "checkpoint", "brief", "report", "result", "news"] as const;
const PARCEL_BYTES = 48 * 1024;
const MAX_FILE_MIB = 32;
const MAX_LOG_MIB = 50;
const LOOK_MS = 400;
/** Every version of a checkpoint stays in Ray's log. */
const CHECKPOINT_MS = 60_000;

/** On the node: prints each change to a job's folder. */
export class LogTunnel {
  readonly #logs;
  readonly #sent = new Map<string, string>();
  #checkpointSentMs = -Infinity;

  constructor(
    private readonly paths: JobPaths,
    private readonly settings: LogTunnelSettings,
  ) {
    this.#logs = LOGS.map((file) => ({ file, reader: new LogReader(paths[file]), at: settings.offsets[file] }));
    // A checkpoint that came with the job has no need to go back.
    this.#hasChanged("checkpoint");
    setInterval(() => this.flush(performance.now() - this.#checkpointSentMs > CHECKPOINT_MS), LOOK_MS).unref();
  }

  /** The ending of a job whose result cannot travel. */
  refusal(): JobEnding | undefined {
    if (!isTooLarge(this.paths.result)) return undefined;
    const message = `its result takes more than the ${MAX_FILE_MIB} MiB that Ray's log can carry. Give the cluster a shared "folder", or return less.`;
    return { state: "FAILED", message };
  }

  flush(withCheckpoint = true): void {
    for (const log of this.#logs) {
      const isFull = (): boolean => log.at > MAX_LOG_MIB * 2 ** 20;
      for (const piece of log.reader.read().match(/.{1,16384}/gsu) ?? []) {
        if (isFull()) break;
        const at = log.at;
        log.at += Buffer.byteLength(piece);
        this.#print({ file: log.file, at, text: isFull() ? `${piece}\n[troupe] Later output was dropped.\n` : piece });
      }
    }
    for (const file of FILES) {
      if ((file === "checkpoint" && !withCheckpoint) || isTooLarge(this.paths[file]) || !this.#hasChanged(file)) {
        continue;
      }
      if (file === "checkpoint") this.#checkpointSentMs = performance.now();
      const bytes = readIfThere(this.paths[file]) ?? Buffer.alloc(0);
      for (let at = 0; at < bytes.length; at += PARCEL_BYTES) {
        this.#print({ file, at, size: bytes.length, base64: bytes.toString("base64", at, at + PARCEL_BYTES) });
      }
    }
  }

  #hasChanged(file: (typeof FILES)[number]): boolean {
    const { ino = 0, mtimeMs = 0 } = statSync(this.paths[file], { throwIfNoEntry: false }) ?? {};
    // A file system may give a replacement the same number and time, so the news is told by its text.
    const stamp = file === "news" ? String(readIfThere(this.paths.news)) : `${ino} ${mtimeMs}`;
    const before = this.#sent.get(file);
    this.#sent.set(file, stamp);
    return stamp !== before;
  }

  #print(parcel: Parcel): void {
    process.stdout.write(`${this.settings.mark} ${JSON.stringify(parcel)}\n`);
  }
}

/** At home: rebuilds the job's folder from one reading of the log, which begins at its start. */
export class LogTunnelReader {
  #partialLine = "";
  #pieces: Buffer[] = [];

  constructor(
    private readonly paths: JobPaths,
    private readonly mark: string,
  ) {}

  take(text: string): void {
    const lines = (this.#partialLine + text).split("\n");
    this.#partialLine = lines.pop() ?? "";
    for (const line of lines) {
      const start = line.indexOf(`${this.mark} {`);
      if (start >= 0 && line.endsWith("}")) this.#deliver(JSON.parse(line.slice(start + this.mark.length)) as Parcel);
    }
  }

  #deliver(parcel: Parcel): void {
    if (!("text" in parcel ? LOGS : FILES).some((file) => file === parcel.file)) return;
    const path = this.paths[parcel.file];
    if ("text" in parcel) {
      const descriptor = openSync(path, constants.O_WRONLY | constants.O_CREAT, 0o600);
      try {
        return void writeSync(descriptor, parcel.text, parcel.at);
      } finally {
        closeSync(descriptor);
      }
    }
    if (parcel.at === 0) this.#pieces = [];
    const piece = Buffer.from(parcel.base64, "base64");
    this.#pieces.push(piece);
    if (parcel.at + piece.length < parcel.size) return;
    const bytes = Buffer.concat(this.#pieces.splice(0));
    if (bytes.length === parcel.size) writeFileAtomicSync(path, bytes, { sync: parcel.file !== "progress" });
  }
}

function isTooLarge(path: string): boolean {
  return (statSync(path, { throwIfNoEntry: false })?.size ?? 0) > MAX_FILE_MIB * 2 ** 20;
}
