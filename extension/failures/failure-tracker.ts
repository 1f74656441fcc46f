import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import type { JobInfo } from "../../runtime/contracts/jobs/status";
import type { Status } from "../../runtime/contracts/status";
import { rowId } from "../../runtime/views/row-ids";
import type { Folders } from "../folders";
import type { RuntimeMonitor } from "../runtime-monitor";
import { type Failure, parentRowOf } from "./failure";
import { FailureList, type Seen } from "./failure-list";

/** A folder's latest status, and its list. Several views ask about each status, which may hold thousands of jobs. */
interface Latest {
  readonly status: Status;
  readonly list: FailureList;
  /** What the runtimes before this one told of. */
  readonly earlier: readonly Failure[];
}

/** Knows each folder's failures, and remembers through a reload of the window which of them the user has seen. */
export class FailureTracker implements vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<void>();
  /** Fires when any folder's state has changed, or a failure has been seen. */
  readonly onDidChange = this.#changed.event;
  readonly #subscription: vscode.Disposable;
  readonly #latest = new WeakMap<RuntimeMonitor, Latest>();

  constructor(
    private readonly folders: Folders,
    private readonly memory: vscode.Memento,
  ) {
    this.#subscription = folders.onDidChange(() => this.#changed.fire());
  }

  /** The list is empty while the folder's runtime is not connected. */
  of(monitor: RuntimeMonitor | undefined): FailureList {
    if (!monitor?.status) return new FailureList(undefined);
    const latest = this.#latest.get(monitor);
    return latest?.status === monitor.status ? latest.list : this.#renew(monitor, monitor.status);
  }

  /** How many things in a folder ask for attention. A runtime that has crashed or cannot start is one. */
  openCountOf(monitor: RuntimeMonitor): number {
    if (monitor.state.kind === "disconnected") return 1;
    // A stop neither mends a failure nor shows it to the user.
    return (monitor.status ? this.of(monitor) : this.#latest.get(monitor)?.list)?.openCount ?? 0;
  }

  /** The folders beside the current one in which something asks for attention. */
  othersInTrouble(): RuntimeMonitor[] {
    const { all, current } = this.folders;
    return all.filter((monitor) => monitor !== current && this.openCountOf(monitor) > 0);
  }

  markSeen(monitor: RuntimeMonitor, failures: readonly Failure[]): void {
    if (!monitor.status || failures.length === 0) return;
    this.#remember(monitor, this.of(monitor).seenWith(failures));
    this.#renew(monitor, monitor.status);
    this.#changed.fire();
  }

  /** Marks all that the row with this id leads to. Every command that shows a failure, or acts on one, calls this. */
  markRowSeen(monitor: RuntimeMonitor, id: string): void {
    this.markSeen(monitor, this.of(monitor).on(id));
  }

  /** One failed job stands for its whole array, or for all runs of its schedule. */
  markJobSeen(monitor: RuntimeMonitor, job: JobInfo): void {
    const list = this.of(monitor);
    this.markSeen(monitor, [...list.on(parentRowOf(job) ?? ""), ...list.on(rowId.job(job.id))]);
  }

  dispose(): void {
    this.#subscription.dispose();
    this.#changed.dispose();
  }

  #renew(monitor: RuntimeMonitor, status: Status): FailureList {
    const before = this.#latest.get(monitor);
    // A runtime counts crashes and failed requests anew when it starts, which must not hide those that nobody has seen.
    const isSameRuntime = before?.status.runtime.pid === status.runtime.pid;
    const earlier = (isSameRuntime ? before.earlier : before?.list.all) ?? [];
    const list = new FailureList(status, this.#seen(monitor), earlier);
    this.#remember(monitor, list.seenWith([]));
    this.#latest.set(monitor, { status, list, earlier: earlier.filter((failure) => list.isNew(failure)) });
    return list;
  }

  #seen(monitor: RuntimeMonitor): Seen {
    return this.memory.get(memoryKeyOf(monitor), {});
  }

  #remember(monitor: RuntimeMonitor, seen: Seen): void {
    if (!isDeepStrictEqual(seen, this.#seen(monitor))) void this.memory.update(memoryKeyOf(monitor), seen);
  }
}

function memoryKeyOf({ root }: RuntimeMonitor): string {
  return `failures seen in ${root}`;
}
