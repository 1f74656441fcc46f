import { closeSync, constants, openSync, rmSync, statSync, writeSync } from "node:fs";
import type { Clock } from "../../../base/clock";
import { readIfThere } from "../../../base/read-if-there";
import { writeFileAtomicSync } from "../../../storage/atomic-file";
import { type JobPaths, readSubmission } from "../../../storage/job-folder";
import { LogReader } from "../../../storage/log-reader";
import { readSoundSteps } from "../../../storage/step-journal";
import { addToLog } from "../job-files";
import type { JobEnding } from "../requeue-policy";

// Ray has no way to fetch a job's files. So where no folder is shared, the changes to the job's folder travel as marked
// lines of Ray's log. Each line says where its bytes belong, so reading the log again from its start does no harm.
// A job may outlast an upgrade of Troupe, so the format of the lines, with the names in `LOGS` and `FILES`, must stay.

export interface LogTunnelSettings {
  /** What each line begins with. The mark is random, so that no output of the job's `setup` is taken for such a line. */
  readonly mark: string;
  /** How many bytes the job's logs had when this task was submitted. The task's output goes after those. */
  readonly offsets: Readonly<Record<LogName, number>>;
}

const LOGS = ["stdout", "stderr", "metrics"] as const;
/** The news comes last, because the runtime expects the other files to be there once the news says that the job ended. */
const FILES = ["progress", "checkpoint", "stepSummary", "brief", "earlierReports", "report", "result", "news"] as const;

/** These files change often, and need not outlast a power cut. */
const SHORT_LIVED: readonly FileName[] = ["progress", "stepSummary"];

type Chunk = LogChunk | StepsChunk | FileChunk;
type LogName = (typeof LOGS)[number];
type FileName = (typeof FILES)[number];

/** Text to write into a log, at the byte offset `at`. */
interface LogChunk {
  readonly file: LogName;
  readonly at: number;
  readonly text: string;
}

/** Bytes to write into the journal of steps, at the offset `at`. */
interface StepsChunk {
  readonly file: "steps";
  readonly at: number;
  readonly base64: string;
}

/** The bytes from offset `at` of a file that is sent whole, and that has `size` bytes in all. A `size` of 0 removes it. */
interface FileChunk {
  readonly file: FileName;
  readonly at: number;
  readonly size: number;
  readonly base64: string;
}

const FILE_CHUNK_BYTES = 48 * 1024;
const LOG_CHUNK = /.{1,16384}/gsu;
const MAX_FILE_MIB = 32;
const MAX_LOG_MIB = 50;
const FLUSH_MS = 400;
/** Every version of a checkpoint stays in Ray's log, so while an attempt runs, a new version is sent only this often. */
const CHECKPOINT_INTERVAL_MS = 60_000;

/** The tunnel's end on the node. It prints each change to a job's folder, for as long as the process lives. */
export class LogTunnel {
  readonly #logs: { readonly file: LogName; readonly reader: LogReader; offset: number }[];
  /** The version of each file that was sent last. */
  readonly #sentVersions = new Map<FileName, string>();
  #checkpointSentMs = -Infinity;
  /** How many bytes of the journal of steps the runtime has. */
  #sentStepBytes: number;

  constructor(
    private readonly paths: JobPaths,
    private readonly settings: LogTunnelSettings,
    private readonly clock: Clock,
  ) {
    this.#logs = LOGS.map((file) => ({ file, reader: new LogReader(paths[file]), offset: settings.offsets[file] }));
    // What came with the job has no need to go back.
    for (const file of FILES) this.#sentVersions.set(file, this.#versionOf(file));
    this.#sentStepBytes = readSoundSteps(paths.steps, 0).length;
    clock.every(FLUSH_MS, () => {
      this.flush({ withCheckpoint: clock.monotonicMs() - this.#checkpointSentMs > CHECKPOINT_INTERVAL_MS });
    });
  }

  /** The failure with which the job ends if its result is too large for the tunnel. */
  oversizedResult(): JobEnding | undefined {
    if (!isTooLarge(this.paths.result)) return undefined;
    const message = `its result takes more than the ${MAX_FILE_MIB} MiB that Ray's log can carry. Give the cluster a shared "folder", or return less.`;
    return { state: "FAILED", message };
  }

  flush({ withCheckpoint } = { withCheckpoint: true }): void {
    this.#sendLogs();
    this.#sendSteps();
    for (const file of FILES) {
      if (file !== "checkpoint" || withCheckpoint) this.#sendIfChanged(file);
    }
  }

  #sendLogs(): void {
    for (const log of this.#logs) {
      const isFull = (): boolean => log.offset > MAX_LOG_MIB * 2 ** 20;
      for (const text of log.reader.read().match(LOG_CHUNK) ?? []) {
        if (isFull()) break;
        const at = log.offset;
        log.offset += Buffer.byteLength(text);
        this.#print({ file: log.file, at, text: isFull() ? `${text}\n[troupe] Later output was dropped.\n` : text });
      }
    }
  }

  /** Only whole records are sent, because the next attempt writes over one that a kill has cut short. */
  #sendSteps(): void {
    const start = this.#sentStepBytes;
    if (start === Infinity) return;
    if (isTooLarge(this.paths.steps)) {
      this.#sentStepBytes = Infinity;
      const warning = `The job's steps take more than the ${MAX_FILE_MIB} MiB that Ray's log can carry, so the later ones would run again in another task. Give the cluster a shared "folder".`;
      addToLog(this.paths, readSubmission(this.paths), warning);
      return;
    }
    const bytes = readSoundSteps(this.paths.steps, start);
    for (let at = 0; at < bytes.length; at += FILE_CHUNK_BYTES) {
      this.#print({ file: "steps", at: start + at, base64: bytes.toString("base64", at, at + FILE_CHUNK_BYTES) });
    }
    this.#sentStepBytes += bytes.length;
  }

  #sendIfChanged(file: FileName): void {
    if (isTooLarge(this.paths[file])) return;
    const version = this.#versionOf(file);
    if (version === this.#sentVersions.get(file)) return;
    this.#sentVersions.set(file, version);
    if (file === "checkpoint") this.#checkpointSentMs = this.clock.monotonicMs();
    const bytes = readIfThere(this.paths[file]) ?? Buffer.alloc(0);
    if (bytes.length === 0) this.#print({ file, at: 0, size: 0, base64: "" });
    for (let at = 0; at < bytes.length; at += FILE_CHUNK_BYTES) {
      this.#print({ file, at, size: bytes.length, base64: bytes.toString("base64", at, at + FILE_CHUNK_BYTES) });
    }
  }

  #versionOf(file: FileName): string {
    // A file system may give a replacement the same inode and time. No news may be missed, so its text is compared.
    if (file === "news") return String(readIfThere(this.paths.news));
    const { ino = 0, mtimeMs = 0 } = statSync(this.paths[file], { throwIfNoEntry: false }) ?? {};
    return `${ino} ${mtimeMs}`;
  }

  #print(chunk: Chunk): void {
    process.stdout.write(`${this.settings.mark} ${JSON.stringify(chunk)}\n`);
  }
}

/** The tunnel's end in the runtime. It rebuilds the job's folder from one reading of Ray's log, from that log's start. */
export class LogTunnelReader {
  #partialLine = "";
  /** What has arrived of the file that is being sent. */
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
      if (start < 0 || !line.endsWith("}")) continue;
      const chunk = JSON.parse(line.slice(start + this.mark.length)) as Chunk;
      if ("text" in chunk) this.#writeLog(chunk);
      else if (chunk.file === "steps") writeAt(this.paths.steps, Buffer.from(chunk.base64, "base64"), chunk.at);
      else this.#collectFile(chunk);
    }
  }

  #writeLog({ file, at, text }: LogChunk): void {
    // The name comes from another machine, which must not be able to write to any other file of the job.
    if (LOGS.includes(file)) writeAt(this.paths[file], Buffer.from(text), at);
  }

  #collectFile({ file, at, size, base64 }: FileChunk): void {
    if (!FILES.includes(file)) return;
    if (size === 0) {
      rmSync(this.paths[file], { force: true });
      return;
    }
    if (at === 0) this.#pieces = [];
    const piece = Buffer.from(base64, "base64");
    this.#pieces.push(piece);
    if (at + piece.length < size) return;
    const bytes = Buffer.concat(this.#pieces);
    this.#pieces = [];
    // A file of which a line has been lost is left as it was.
    if (bytes.length === size) writeFileAtomicSync(this.paths[file], bytes, { sync: !SHORT_LIVED.includes(file) });
  }
}

function writeAt(path: string, bytes: Buffer, offset: number): void {
  const descriptor = openSync(path, constants.O_WRONLY | constants.O_CREAT, 0o600);
  try {
    writeSync(descriptor, bytes, 0, bytes.length, offset);
  } finally {
    closeSync(descriptor);
  }
}

function isTooLarge(path: string): boolean {
  return (statSync(path, { throwIfNoEntry: false })?.size ?? 0) > MAX_FILE_MIB * 2 ** 20;
}
