import type { Clock } from "../../base/clock";
import { randomId } from "../../base/ids";
import { messageOf } from "../../base/thrown";
import { count } from "../../base/words";
import type { FailedBatchInfo } from "../../contracts/batchers/status";
import { troupeError } from "../../contracts/errors/errors";
import type { BatcherHostSpec } from "../../contracts/worker";
import type { IncomingCall, ReplyChannel } from "../../rpc/incoming-call";
import { type Batch, type Failure, type FailureCause, reasonOf } from "./batch";
import type { BatchQueue } from "./batch-queue";
import type { BatcherLog } from "./batcher-log";
import { numberOf } from "./block";
import type { UnreadableRows } from "./pieces";
import type { RowJournal } from "./row-journal";
import { storageFailed } from "./room-watch";

/** A batch that has been leased to a call of `take`, and is yet to be sent. */
interface Grant {
  readonly call: IncomingCall;
  readonly lease: string;
  readonly batch: Batch;
}

/**
 * What becomes of a batch once it has left the queue: it is leased, and then finished, given back or set aside.
 *
 * Under `maxDeliveries`, a delivery is counted on disk before the consumer gets the batch, so that it counts whoever
 * crashes. A hand-back that is not the batch's fault takes it off again. Without a limit nothing is counted, which
 * saves each batch a sync.
 */
export class Deliveries {
  readonly #leases = new Map<string, { readonly batch: Batch; readonly holder: ReplyChannel }>();
  /** The batches that are set aside, by id. */
  readonly #failed = new Map<string, Batch>();
  /** The batches that an earlier run saved, by id. Their consumers may have outlived that run, and finish them yet. */
  readonly #inherited = new Map<string, Batch>();
  readonly #runId = randomId(8);
  #leaseCount = 0;
  #isSaveFailing = false;

  constructor(
    private readonly spec: BatcherHostSpec,
    private readonly journal: RowJournal,
    private readonly queue: BatchQueue,
    private readonly log: BatcherLog,
    private readonly clock: Clock,
  ) {
    const firstRowOf = ({ rows: [first] }: Batch): number => (first ? numberOf(first) : 0);
    const saved = journal.savedBatches.sort((a, b) => firstRowOf(a) - firstRowOf(b));
    for (const batch of saved) {
      this.#inherited.set(batch.id, batch);
      if (batch.failure) this.#failed.set(batch.id, batch);
    }
    const unfinished = saved.filter(({ failure }) => !failure);
    this.#giveBackOrSetAside(unfinished, "restart");
  }

  get leasedCount(): number {
    return this.#leases.size;
  }

  get failedCount(): number {
    return this.#failed.size;
  }

  /** Takes the next batch of the queue for each call, for as long as one is ready. Their counts share a sync. */
  lease(calls: Iterable<IncomingCall>): Grant[] {
    const grants: Grant[] = [];
    const counted: Batch[] = [];
    for (const call of calls) {
      if (this.queue.readyInMs > 0) break;
      const batch = this.queue.take();
      const lease = `${batch.id}/${this.#runId}/${++this.#leaseCount}`;
      this.#leases.set(lease, { batch, holder: call.replyChannel });
      grants.push({ call, lease, batch });
      if (this.spec.options.maxDeliveries === undefined) continue;
      batch.deliveries++;
      counted.push(batch);
    }
    this.#save(counted);
    return grants;
  }

  leased(lease: string): Batch | undefined {
    return this.#leases.get(lease)?.batch;
  }

  /** Gives the number of rows. An unknown lease is ignored: it has been settled, or its rows are in line again. */
  finish(leases: readonly string[]): number {
    const batches = new Set(leases.flatMap((lease) => this.leased(lease) ?? this.#inheritedOf(lease) ?? []));
    if (batches.size === 0) return 0;
    this.#remove([...batches]);
    for (const lease of leases) this.#leases.delete(lease);
    const rowCount = rowCountOf([...batches]);
    this.log.count("finished", rowCount, (rows) => `Consumers finished ${count(rows, "row")}.`);
    return rowCount;
  }

  /** Ends leases whose consumers did not finish. Each delivery counts. */
  fail(leases: readonly string[], cause: FailureCause): void {
    this.#giveBackOrSetAside(this.#end(leases), cause);
  }

  leasesOf(holder: ReplyChannel): string[] {
    return [...this.#leases].filter(([, held]) => held.holder === holder).map(([lease]) => lease);
  }

  /** Ends leases for a reason that is not the batches' fault, so that the deliveries do not count. */
  cancel(leases: readonly string[]): void {
    const batches = this.#uncount(leases);
    for (const batch of batches) this.queue.giveBack(batch);
    if (this.spec.options.maxDeliveries !== undefined) this.#save(batches);
  }

  /** For an orderly stop. The batches are saved even without a limit, so that the next run accepts their finishes. */
  cancelAll(): void {
    this.#save(this.#uncount([...this.#leases.keys()]));
  }

  /** Ends the lease, and sets aside only the rows that cannot come out. The others are delivered next. */
  setAsideUnreadable(lease: string, unreadable: UnreadableRows): void {
    for (const batch of this.#uncount([lease])) {
      const sound = batch.rows.filter((row) => !unreadable.includes(row));
      const bad: Batch = sound.length === 0 ? batch : { ...batch, id: randomId(8) };
      bad.rows = batch.rows.filter(unreadable.includes);
      this.#setAside(bad, ["unreadable", this.clock.epochMs(), unreadable.message]);
      if (bad !== batch) {
        batch.rows = sound;
        this.queue.giveBack(batch);
      }
      this.#save([...new Set([batch, bad])]);
    }
  }

  failedBatch(id: string): Batch | undefined {
    return this.#failed.get(id);
  }

  listFailed(): FailedBatchInfo[] {
    return [...this.#failed.values()].map(({ id, rows, deliveries, failure }) => {
      const [, failedAtMs] = failure as Failure;
      return { id, rowCount: rows.length, deliveries, reason: reasonOf(failure as Failure), failedAtMs };
    });
  }

  /** Puts batches that are set aside at the front of the queue, with their counts at zero. Gives how many. */
  requeue(ids: readonly string[] | undefined): number {
    const batches = this.#chooseFailed(ids);
    try {
      if (batches.length > 0) this.journal.takeBack(batches);
    } catch (error) {
      throw storageFailed(this.spec.name, "requeue the batches, which stay set aside", error);
    }
    for (const batch of batches) {
      this.#failed.delete(batch.id);
      this.queue.giveBack(batch);
    }
    this.#noteSettled("Requeued", batches);
    return batches.length;
  }

  discard(ids: readonly string[] | undefined): number {
    const batches = this.#chooseFailed(ids);
    try {
      if (batches.length > 0) this.#remove(batches);
    } catch (error) {
      throw storageFailed(this.spec.name, "discard the batches, which stay set aside", error);
    }
    this.#noteSettled("Discarded", batches);
    return batches.length;
  }

  #noteSettled(verb: string, batches: readonly Batch[]): void {
    for (const { id, rows } of batches) this.log.note(`${verb} batch ${id} of ${count(rows.length, "row")}.`);
  }

  #chooseFailed(ids: readonly string[] | undefined): Batch[] {
    return [...new Set(ids ?? this.#failed.keys())].map((id) => {
      const batch = this.#failed.get(id);
      if (batch) return batch;
      const message = `Batcher "${this.spec.name}" has no batch "${id}" set aside, so nothing was changed. "troupe batcher failed" lists those that it has.`;
      throw troupeError("INVALID_ARGUMENT", message);
    });
  }

  #inheritedOf(lease: string): Batch | undefined {
    const [id = "", runId] = lease.split("/");
    return runId === this.#runId ? undefined : this.#inherited.get(id);
  }

  #remove(batches: readonly Batch[]): void {
    this.journal.finish(batches);
    for (const batch of batches) {
      const wasFailed = this.#failed.delete(batch.id);
      if (!this.#inherited.delete(batch.id) || wasFailed) continue;
      // If the consumer of an earlier run finished it, it is in line or with another consumer.
      this.queue.withdraw(batch);
      for (const [lease, held] of this.#leases) {
        if (held.batch === batch) this.#leases.delete(lease);
      }
    }
  }

  #end(leases: readonly string[]): Batch[] {
    return leases.flatMap((lease) => {
      const batch = this.leased(lease);
      this.#leases.delete(lease);
      return batch ?? [];
    });
  }

  #uncount(leases: readonly string[]): Batch[] {
    const batches = this.#end(leases);
    if (this.spec.options.maxDeliveries !== undefined) for (const batch of batches) batch.deliveries--;
    return batches;
  }

  #giveBackOrSetAside(batches: readonly Batch[], cause: FailureCause): void {
    const { maxDeliveries = Infinity } = this.spec.options;
    for (const batch of batches) {
      const failure: Failure = [cause, this.clock.epochMs()];
      if (batch.deliveries < maxDeliveries) this.#giveBack(batch, failure);
      else this.#setAside(batch, failure);
    }
    this.#save(batches.filter(({ failure }) => failure));
  }

  #giveBack(batch: Batch, failure: Failure): void {
    this.queue.giveBack(batch);
    const [cause] = failure;
    this.log.count(cause, 1, (times) => `A batch went back in line ${count(times, "time")}: ${reasonOf(failure)}.`);
  }

  #setAside(batch: Batch, failure: Failure): void {
    const { name } = this.spec;
    this.journal.setFailure(batch, failure);
    this.#failed.set(batch.id, batch);
    const what = `batch ${batch.id} of ${count(batch.rows.length, "row")}`;
    const when = `after ${count(batch.deliveries, "delivery", "deliveries")}`;
    this.log.note(
      `Batcher "${name}" set aside ${what} ${when}: ${reasonOf(failure)}. See "troupe batcher failed ${name}".`,
    );
  }

  /** A count that cannot be stored still holds in memory. To refuse the delivery would keep a full disk from draining. */
  #save(batches: readonly Batch[]): void {
    if (batches.length === 0) return;
    try {
      this.journal.save(batches);
      this.#isSaveFailing = false;
    } catch (error) {
      const problem = `could not record deliveries, so a restart may deliver batches more often than maxDeliveries allows`;
      if (!this.#isSaveFailing) this.log.note(`Batcher "${this.spec.name}" ${problem}: ${messageOf(error)}`);
      this.#isSaveFailing = true;
    }
  }
}

function rowCountOf(batches: readonly Batch[]): number {
  return batches.reduce((sum, { rows }) => sum + rows.length, 0);
}
