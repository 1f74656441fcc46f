import { Queue } from "../../base/queue";
import type { CallReceiver } from "../../rpc/hooks";
import type { IncomingCall } from "../../rpc/incoming-call";
import { callCycle, type Probe, type Run } from "../../rpc/run";

/** A call that holds a slot, and the call that has waited longest for one. */
export interface Blockage {
  readonly holder: IncomingCall;
  readonly firstInLine: IncomingCall;
}

/** A number of slots in a mailbox, the calls that hold those slots, and the calls that wait for one. */
export class ConcurrencyGroup {
  /** The calls that hold a slot. A call has no run if it began while runs were not tracked. */
  readonly running = new Map<IncomingCall, Run | undefined>();
  readonly queue = new Queue<IncomingCall>();

  constructor(
    readonly slots: number,
    private readonly receiver: CallReceiver,
  ) {}

  get hasFreeSlot(): boolean {
    return this.running.size < this.slots;
  }

  /** A stream may be endless by design, so calls that wait behind nothing but streams are no blockage. */
  get blockage(): Blockage | undefined {
    const firstInLine = this.queue.peek();
    if (!firstInLine) return undefined;
    const holder = [...this.running.keys()].find(({ isStreaming }) => !isStreaming);
    return holder && { holder, firstInLine };
  }

  /**
   * Carries a search for a deadlock past one of this group's calls. A running call passes the probe to its own run. A
   * queued call waits for the runs that hold the slots or, while the instance starts, for `startRun`. Any one of those
   * runs would free a slot by finishing, so the queued call is rejected only when the probe has passed all of them.
   */
  probe(call: IncomingCall, probe: Probe, startRun: Run | undefined): void {
    if (this.running.has(call)) return this.running.get(call)?.forward(probe);
    if (call.isAnswered) return;

    const holders = startRun ? [startRun] : [...this.running.values()];
    // Nothing is known of what a call without a run waits for, so that call may yet finish.
    if (!holders.every((holder) => holder !== undefined)) return;
    const [firstHolder] = holders;
    if (!firstHolder) return;

    const unvisited = holders.filter(({ id }) => !probe.steps.some((step) => step.id === id));
    const [next] = unvisited;
    if (next) {
      next.forward({ ...probe, unvisited: [...probe.unvisited, ...unvisited.map(({ id }) => id)] });
    } else if (probe.unvisited.length === 0 && this.queue.remove(call)) {
      call.reject(callCycle(probe, firstHolder.id, this.receiver.labelOf(call)));
    }
  }
}
