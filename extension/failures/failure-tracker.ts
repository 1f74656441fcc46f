import * as vscode from "vscode";
import type { Status } from "../../runtime/contracts/status";
import { rowId } from "../../runtime/views/row-ids";
import type { Folders } from "../folders";
import type { RuntimeMonitor } from "../runtime-monitor";
import type { Row } from "../tree/row";
import type { Failure } from "./failure";
import { FailureList } from "./failure-list";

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
    return monitor.state.kind === "disconnected" ? 1 : this.of(monitor).openCount;
  }

  /** The folders beside the current one in which something asks for attention. */
  othersInTrouble(): RuntimeMonitor[] {
    const { all, current } = this.folders;
    return all.filter((monitor) => monitor !== current && this.openCountOf(monitor) > 0);
  }

  markSeen(monitor: RuntimeMonitor, failures: readonly Failure[]): void {
    if (failures.length === 0) return;
    const seenBefore = this.#seenKeys(monitor);
    // What the status no longer tells of is forgotten, which bounds the memory.
    const kept = this.of(monitor).all.filter(({ key }) => seenBefore.has(key));
    const keys = new Set([...kept, ...failures].map(({ key }) => key));
    void this.memory.update(memoryKeyOf(monitor), [...keys]);
    if (monitor.status) this.#renew(monitor, monitor.status);
    this.#changed.fire();
  }

  /** Marks all that a row leads to. One failed job or row of many stands for its whole array or pipeline. */
  markRowSeen(monitor: RuntimeMonitor, { id, subject }: Row): void {
    let owner = id;
    if (subject.kind === "job" && subject.job.array) owner = rowId.array(subject.job.array.id);
    if (subject.kind === "failedRow") owner = rowId.pipeline(subject.pipeline.id);
    this.markSeen(monitor, this.of(monitor).on(owner));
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
    const list = new FailureList(status, this.#seenKeys(monitor), earlier);
    this.#latest.set(monitor, { status, list, earlier: earlier.filter((failure) => list.isNew(failure)) });
    return list;
  }

  #seenKeys(monitor: RuntimeMonitor): Set<string> {
    return new Set(this.memory.get<string[]>(memoryKeyOf(monitor), []));
  }
}

function memoryKeyOf({ root }: RuntimeMonitor): string {
  return `failures seen in ${root}`;
}
