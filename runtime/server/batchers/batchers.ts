import { rm } from "node:fs/promises";
import { randomId } from "../../base/ids";
import { KeyedLock } from "../../base/keyed-lock";
import { didYouMean } from "../../base/nearest";
import { batcherOptions, maxRowsOf } from "../../contracts/batchers/options";
import type { BatcherInfo } from "../../contracts/batchers/status";
import type { Params } from "../../contracts/control";
import { troupeError } from "../../contracts/errors/errors";
import type { BatcherOptions } from "../../contracts/options/types";
import type { LogSource } from "../../contracts/runtime";
import type { ActorIdentity } from "../../contracts/values/handle-ref";
import { sameJson } from "../../contracts/values/json";
import { rowId } from "../../views/row-ids";
import type { SupervisedActor } from "../actors/supervised-actor";
import type { Services } from "../services";
import type { BatcherRecord } from "../store/records";

/** All batchers share one worker, and so one log. */
const LOG = "batchers";

/** What a status shows for a batcher that has not reported yet. */
const NO_FIGURES = {
  rows: 0,
  done: false,
  unfinishedBatches: 0,
  failedBatches: 0,
  waitingProducers: 0,
  addedPerS: 0,
  finishedPerS: 0,
};

interface RunningBatcher {
  readonly record: BatcherRecord;
  readonly actor: SupervisedActor;
}

/**
 * The named batchers. Each is a built-in actor, which keeps its rows in a journal and is restarted without limit, so it
 * shares the supervisor, the call path and the logs of users' actors. Creating and deleting one name take turns.
 */
export class Batchers {
  readonly #all = new Map<string, RunningBatcher>();
  readonly #names = new KeyedLock();

  constructor(private readonly services: Services) {
    for (const record of services.store.all("batchers")) this.#start(record);
  }

  /** Resolves once the batcher takes calls. A batcher that exists with equal options is left as it is. */
  create({ name, options: given }: Params<"batchers.create">, signal: AbortSignal): Promise<ActorIdentity> {
    const options = batcherOptions.checkReceived(given, "batcher options");
    return this.#names.run(name, async () => {
      this.refuseIfDifferent(name, options);
      if (!this.#all.has(name)) {
        const record = { id: randomId(), name, options };
        await this.services.store.put("batchers", record);
        this.#start(record);
      }
      const identity = this.get(name);
      await this.services.supervisor.locate(identity.id, signal);
      return identity;
    });
  }

  refuseIfDifferent(name: string, options: BatcherOptions): void {
    // An option that only another release knows is kept in the record, and plays no part here.
    const present = batcherOptions.select(this.#all.get(name)?.record.options ?? options);
    if (sameJson(present, options)) return;
    const message = `Batcher "${name}" exists with a batch size of ${describe(present)}, not ${describe(options)}. Use those options, or delete it first.`;
    throw troupeError("BATCHER_CONFLICT", message);
  }

  async infoById(id: string, signal: AbortSignal): Promise<BatcherInfo | undefined> {
    await this.started(signal);
    const batcher = [...this.#all.values()].find(({ record }) => record.id === id);
    return batcher && infoOf(batcher);
  }

  get(name: string): ActorIdentity {
    return { id: this.#existing(name).record.id, label: name };
  }

  delete(name: string): Promise<void> {
    return this.#names.run(name, async () => {
      const { record, actor } = this.#existing(name);
      // The record goes first, so that a crash cannot leave a batcher that has lost its rows.
      await this.services.store.remove("batchers", record.id);
      this.#all.delete(name);
      await actor.kill("it was deleted.");
      await rm(this.#journalOf(record), { force: true });
      this.services.changes.notify();
    });
  }

  /** Resolves when every batcher has read its journal, and so knows its rows. */
  async started(signal: AbortSignal): Promise<void> {
    const haveAllStarted = (): boolean => [...this.#all.values()].every(({ actor }) => actor.state !== "PENDING");
    await this.services.changes.until(haveAllStarted, signal);
  }

  status(): BatcherInfo[] {
    return [...this.#all.values()].map(infoOf);
  }

  logsOf(name: string): LogSource[] {
    return this.#all.has(name) ? [{ label: "", path: this.services.logs.path(LOG) }] : [];
  }

  #start(record: BatcherRecord): void {
    const { id, name, options } = record;
    const actor = this.services.supervisor.start({
      id,
      subject: `Batcher "${name}"`,
      row: rowId.batcher(name),
      host: { role: "batcher", address: id, name, options, journal: this.#journalOf(record) },
      environment: {},
      shared: true,
      log: LOG,
      maxRestarts: -1,
    });
    this.#all.set(name, { record, actor });
    this.services.changes.notify();
  }

  #existing(name: string): RunningBatcher {
    const batcher = this.#all.get(name);
    if (batcher) return batcher;
    const advice = didYouMean(name, this.#all.keys()) || " Create it first.";
    throw troupeError("BATCHER_NOT_FOUND", `There is no batcher "${name}".${advice}`);
  }

  #journalOf({ id }: BatcherRecord): string {
    return this.services.workspace.path("batchers", `${id}.journal`);
  }
}

function infoOf({ record, actor }: RunningBatcher): BatcherInfo {
  return {
    name: record.name,
    ...record.options,
    maxRows: maxRowsOf(record.options),
    ...(actor.report.batcher ?? NO_FIGURES),
    state: actor.state,
    message: actor.message,
    summary: actor.summary,
    restarts: actor.restarts,
    lastCrash: actor.lastCrash?.reason.message ?? "",
    lastCrashAtMs: null,
    impairment: actor.report.impairment ?? null,
  };
}

/** The batch size and then the other options, as in "8 and maxWaitS 5". */
function describe({ batchSize, ...others }: BatcherOptions): string {
  const otherOptions = Object.entries(others).map((option) => option.join(" "));
  return [batchSize, ...otherOptions].join(" and ");
}
