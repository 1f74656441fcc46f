import { fdatasync, fdatasyncSync, fstatSync, futimesSync, openSync, readFileSync, statSync, writeSync } from "node:fs";
import { hostname, uptime } from "node:os";
import type { Clock } from "../base/clock";
import { ignore } from "../base/deferred";
import { isRunning } from "../base/is-running";
import { messageOf } from "../base/thrown";
import { firstLine, shortened } from "../base/words";
import { writeFileAtomicSync } from "../storage/atomic-file";
import { maskSecrets } from "../storage/known-secrets";
import { LogReader } from "../storage/log-reader";
import type { Workspace } from "../storage/workspace";

const FILE = "last-run.jsonl";
/** Enough for the report with which Node ends when it runs out of memory. */
const LOG_TAIL_BYTES = 16 * 1024;
const MAX_MESSAGE_LENGTH = 300;

/** Each line of the file has some of these facts, and a later line overrides an earlier one. */
interface RunFacts {
  readonly pid?: number;
  readonly host?: string;
  /** The state folder and the file's own inode. In a copy of the project, both differ. */
  readonly stateFolder?: string;
  readonly inode?: number;
  /** How long the runtime's log was when the run began. */
  readonly logBytes?: number;
  /** The message of the exception that ended it. */
  readonly uncaught?: string;
  /** Why it had begun to stop. */
  readonly stopReason?: string;
  readonly hasStopped?: boolean;
  /** What the stop cut short, unless a client has shown that to the user. */
  readonly warnings?: readonly string[];
}

/** How the previous runtime of a state folder ended. */
export interface FormerRun {
  /** Set unless it stopped in good order. */
  readonly crash?: RuntimeCrash | undefined;
  readonly warnings: readonly string[];
}

export interface RuntimeCrash {
  readonly pid: number;
  /** As in "it ran out of memory". */
  readonly cause: string;
  /** When the runtime was last known to be alive. */
  readonly atMs: number;
}

/**
 * The file from which the next runtime learns how this one ended. A run that has not noted its stop has crashed.
 *
 * The file stays open and gets only short lines. So it can be written with no descriptor to spare, on a full disk, and
 * after the folder has been moved. A line that cannot be written is no reason to keep the runtime from its work.
 */
export class RunRecord {
  #descriptor: number | undefined;

  constructor(
    private readonly workspace: Workspace,
    private readonly clock: Clock,
  ) {}

  /** Begins the record of this run, and gives what the record that it replaces has said. */
  begin(): FormerRun {
    const former = this.#readFormer();
    const { stateFolder, runtimeLog } = this.workspace;
    attempt(() => {
      // This is a new file, because a runtime that has lost its lock may still have the old one open.
      writeFileAtomicSync(this.workspace.path(FILE), "", { sync: false });
      this.#descriptor = openSync(this.workspace.path(FILE), "a");
      const inode = fstatSync(this.#descriptor).ino;
      const logBytes = statSync(runtimeLog, { throwIfNoEntry: false })?.size;
      this.#add({ pid: process.pid, host: hostname(), stateFolder, inode, logBytes });
      fdatasync(this.#descriptor, ignore);
    });
    return former;
  }

  noteAlive(): void {
    const now = new Date(this.clock.epochMs());
    this.#withFile((descriptor) => futimesSync(descriptor, now, now));
  }

  noteUncaught(error: unknown): void {
    this.#add({ uncaught: shortened(firstLine(maskSecrets(messageOf(error))), MAX_MESSAGE_LENGTH) });
  }

  noteStopping(stopReason: string): void {
    this.#add({ stopReason });
  }

  /** The next runtime shows `warnings` in its status. */
  noteStopped(warnings: readonly string[]): void {
    // The warnings come second, since a full disk may have no room for them.
    this.#add({ hasStopped: true });
    this.#add({ warnings: warnings.map(maskSecrets) });
    this.#withFile(fdatasyncSync);
  }

  #add(facts: RunFacts): void {
    this.#withFile((descriptor) => writeSync(descriptor, `${JSON.stringify(facts)}\n`));
  }

  #withFile(use: (descriptor: number) => unknown): void {
    const descriptor = this.#descriptor;
    if (descriptor !== undefined) attempt(() => use(descriptor));
  }

  #readFormer(): FormerRun {
    const path = this.workspace.path(FILE);
    const stats = attempt(() => statSync(path));
    if (!stats) return { crash: this.#unrecordedCrash(), warnings: [] };
    const lines = attempt(() => readFileSync(path, "utf8").split("\n")) ?? [];
    const facts = Object.assign({}, ...lines.map((line) => attempt((): unknown => JSON.parse(line)))) as RunFacts;
    const isCopy = facts.stateFolder !== this.workspace.stateFolder && facts.inode !== stats.ino;
    if (facts.pid === undefined || isCopy) return { warnings: [] };
    if (facts.hasStopped) return { warnings: Array.isArray(facts.warnings) ? facts.warnings.map(String) : [] };
    const atMs = Math.round(stats.mtimeMs);
    return { crash: { pid: facts.pid, cause: this.#causeOf(facts, atMs), atMs }, warnings: [] };
  }

  /** The first release kept no record, and left only its address behind. That of a live process came with a copy. */
  #unrecordedCrash(): RuntimeCrash | undefined {
    const pid = this.workspace.readLocalAddress()?.pid;
    const stats = attempt(() => statSync(this.workspace.runtimeFile));
    if (pid === undefined || !stats || isRunning(pid)) return undefined;
    return { pid, cause: "the cause is not known", atMs: Math.round(stats.mtimeMs) };
  }

  #causeOf({ uncaught, stopReason, host, logBytes = 0 }: RunFacts, lastSeenMs: number): string {
    if (uncaught !== undefined) return `it threw an uncaught exception (${uncaught})`;
    if (this.#logSince(logBytes).includes("JavaScript heap out of memory")) return "it ran out of memory";
    if (stopReason) return `it was killed in the middle of a stop, which began because ${stopReason}`;
    const bootMs = this.clock.epochMs() - uptime() * 1000;
    if (host !== hostname()) return `it was killed, or its machine "${host ?? ""}" went down`;
    if (lastSeenMs < bootMs) return "the machine was restarted or lost power";
    return 'it was killed, as by "kill -9" or by a system that is short of memory';
  }

  #logSince(startBytes: number): string {
    const { runtimeLog } = this.workspace;
    const size = attempt(() => statSync(runtimeLog).size) ?? 0;
    // A log that has shrunk was emptied during that run.
    const runBytes = size < startBytes ? size : size - startBytes;
    return new LogReader(runtimeLog, Math.min(runBytes, LOG_TAIL_BYTES)).read();
  }
}

function attempt<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
