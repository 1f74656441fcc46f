import { ignore } from "../../base/deferred";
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
import { fileNameFor } from "../../storage/workspace";
import { rowId } from "../../views/row-ids";
import type { ActorSpec } from "../actors/actor-spec";
import type { SupervisedActor } from "../actors/supervised-actor";
import { isDeclared } from "../declarations";
import type { Services } from "../services";
import type { BatcherRecord } from "../store/records";
import { unresolvedOf, variablesError } from "../unresolved";
import { BatcherFiles } from "./batcher-files";

/** What the worker prints that all batchers share. Each batcher also has a log of its own. */
const WORKER_LOG = "batchers";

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

type BatcherSetup = Omit<BatcherRecord, "id">;

interface RunningBatcher {
  record: BatcherRecord;
  readonly actor: SupervisedActor;
}

/**
 * The named batchers. Each is a built-in actor, which keeps its rows in a journal and is restarted without limit, so it
 * shares the supervisor, the call path and the logs of users' actors. Creating and deleting one name take turns.
 */
export class Batchers {
  readonly #all = new Map<string, RunningBatcher>();
  readonly #names = new KeyedLock();
  readonly #files: BatcherFiles;

  constructor(
    private readonly services: Services,
    warn: (message: string) => void,
  ) {
    this.#files = new BatcherFiles(services.workspace.path("batchers"), services.clock, warn);
    for (const record of services.store.all("batchers")) {
      this.#files.unmark(record.id);
      this.#start(record);
    }
  }

  /**
   * Resolves once the batcher takes calls. A batcher that exists with equal options is left as it is. Only its
   * `maxDeliveries` may differ, and is then changed. A program that does not name a limit leaves it alone.
   */
  async create({ name, options: given }: Params<"batchers.create">, signal: AbortSignal): Promise<ActorIdentity> {
    const options = batcherOptions.checkReceived(given, "batcher options");
    const ensure = async (): Promise<{ batcher: RunningBatcher; isNew: boolean }> => {
      const present = this.#all.get(name);
      if (!present) return { batcher: await this.#add({ name, options }), isNew: true };
      this.refuseIfDifferent(name, options);
      return { batcher: await this.#update(present, withProgramsLimit(present.record, options)), isNew: false };
    };
    const { batcher, isNew } = await this.#names.run(name, ensure, signal);
    // The name is free during this wait, so that a batcher which does not start can be deleted.
    try {
      await this.services.supervisor.locate(batcher.record.id, signal);
    } catch (error) {
      if (isNew && !signal.aborted) await this.#undoCreation(batcher);
      throw error;
    }
    return { id: batcher.record.id, label: name };
  }

  /**
   * Makes the batcher as `troupe.json` has it, and does not wait for its start. `declare` stores the declaration, in the
   * same write as a new batcher. Gives a sentence if the limit has changed.
   */
  declare(setup: BatcherSetup, declare: (id: string) => Promise<void>): Promise<string[]> {
    const { name, options, unresolved } = setup;
    return this.#names.run(name, async () => {
      const present = this.#all.get(name);
      if (!present) return this.#add(setup, declare).then(() => []);
      this.refuseIfDifferent(name, options);
      const before = present.record.options.maxDeliveries;
      const { maxDeliveries } = options;
      const record = { ...present.record, options: withLimit(present.record.options, maxDeliveries), unresolved };
      await this.#update(present, record, declare);
      if (maxDeliveries === before) return [];
      return [
        `Changed maxDeliveries of batcher "${name}" from ${before ?? "no limit"} to ${maxDeliveries ?? "no limit"}.`,
      ];
    });
  }

  refuseIfDifferent(name: string, options: BatcherOptions): void {
    // An option that only another release knows is kept in the record, and plays no part here.
    const present = batcherOptions.select(this.#all.get(name)?.record.options ?? options);
    if (sameJson(fixedOptionsOf(present), fixedOptionsOf(options))) return;
    const message = `Batcher "${name}" exists with a batch size of ${describe(present)}, not ${describe(options)}. Use those options, or delete it first.`;
    throw troupeError("BATCHER_CONFLICT", message);
  }

  get(name: string): ActorIdentity {
    return { id: this.#existing(name).record.id, label: name };
  }

  delete(name: string, signal: AbortSignal): Promise<void> {
    return this.#names.run(name, () => this.#remove(this.#existing(name), signal), signal);
  }

  /** Deletes a batcher that is sure to hold no rows, and otherwise keeps it. Gives nothing if there is no such batcher. */
  async deleteIfEmpty(id: string): Promise<{ readonly info: BatcherInfo; readonly isDeleted: boolean } | undefined> {
    const name = [...this.#all.values()].find(({ record }) => record.id === id)?.record.name;
    if (name === undefined) return undefined;
    return this.#names.run(name, async () => {
      const batcher = this.#all.get(name);
      if (batcher?.record.id !== id) return undefined;
      const isEmpty = (): boolean => infoOf(batcher).rows + infoOf(batcher).failedBatches === 0;
      // Only a batcher that is alive knows for certain that it is empty.
      if (batcher.actor.state !== "ALIVE" || !isEmpty()) return { info: infoOf(batcher), isDeleted: false };
      // A producer may be adding rows just now, so the decision is made while calls wait.
      await batcher.actor.interrupt("restarted", async () => {
        if (isEmpty()) await this.#remove(batcher);
      });
      return { info: infoOf(batcher), isDeleted: !this.#all.has(name) };
    });
  }

  tidy(): Promise<void> {
    return this.#files.tidy((id) => this.services.store.all("batchers").some((record) => record.id === id));
  }

  /** Resolves when every batcher has read its journal, and so knows its rows. */
  async started(signal: AbortSignal): Promise<void> {
    const haveAllStarted = (): boolean => [...this.#all.values()].every(({ actor }) => actor.state !== "PENDING");
    await this.services.changes.until(haveAllStarted, signal);
  }

  status(): BatcherInfo[] {
    return [...this.#all.values()].map((batcher) => ({
      ...infoOf(batcher),
      isDeclared: isDeclared(this.services.store, batcher.record.id) || undefined,
    }));
  }

  logsOf(name: string): LogSource[] {
    if (!this.#all.has(name)) return [];
    const { logs } = this.services;
    return [
      { label: "all batchers", path: logs.path(WORKER_LOG) },
      { label: "", path: logs.path(logOf(name)) },
    ];
  }

  async #add(setup: BatcherSetup, declare?: (id: string) => Promise<void>): Promise<RunningBatcher> {
    const { name, options } = setup;
    const record = { id: randomId(), ...setup };
    await Promise.all([this.services.store.put("batchers", record), declare?.(record.id)]);
    this.services.logs.note(logOf(name), `Created with a batch size of ${describe(options)}.`);
    return this.#start(record);
  }

  /** Gives the batcher this record. A batcher that is dead, as of a damaged journal, gets another start. */
  async #update(
    batcher: RunningBatcher,
    record: BatcherRecord,
    declare?: (id: string) => Promise<void>,
  ): Promise<RunningBatcher> {
    const { store, stopping, changes, logs } = this.services;
    const { actor } = batcher;
    const { maxDeliveries } = record.options;
    const hasNewLimit = maxDeliveries !== batcher.record.options.maxDeliveries;
    const hasChanged = !sameJson(record, batcher.record);
    await Promise.all([hasChanged && store.put("batchers", record), declare?.(record.id)]);
    batcher.record = record;
    if (hasNewLimit) logs.note(logOf(record.name), `Changed maxDeliveries to ${maxDeliveries ?? "no limit"}.`);
    if (actor.death) {
      await actor.ended();
      return stopping.aborted ? batcher : this.#start(record);
    }
    if (hasChanged) {
      actor.spec = this.#specOf(record);
      await actor.interrupt("restarted");
      changes.notify();
    }
    return batcher;
  }

  /** A batcher that has never run holds no rows. If its record cannot be removed, the status shows why it is down. */
  async #undoCreation(batcher: RunningBatcher): Promise<void> {
    const { name } = batcher.record;
    const undo = async (): Promise<void> => {
      if (this.#all.get(name) === batcher && !batcher.actor.hasRun) await this.#remove(batcher);
    };
    await this.#names.run(name, undo).catch(ignore);
  }

  async #remove({ record, actor }: RunningBatcher, signal?: AbortSignal): Promise<void> {
    const { store, changes, logs } = this.services;
    const { id, name } = record;
    await this.#files.markDeleted(id);
    try {
      signal?.throwIfAborted();
      // The record goes first, so that a crash cannot leave a batcher that has lost its rows.
      await Promise.all([store.remove("batchers", id), store.remove("declarations", id)]);
    } catch (error) {
      this.#files.unmark(id);
      throw error;
    }
    this.#all.delete(name);
    await actor.kill("it was deleted.");
    logs.note(logOf(name), "Deleted.");
    changes.notify();
    // The batcher is gone, so a failure here must not be reported as a refusal. `tidy` tries again.
    await this.#files.remove(id).catch((error: unknown) => {
      console.error(`Could not remove the files of batcher "${name}":`, error);
    });
  }

  /** A batcher runs none of the user's code, so even its first start is tried again after a passing fault. */
  #start(record: BatcherRecord): RunningBatcher {
    const batcher = { record, actor: this.services.supervisor.start(this.#specOf(record), true) };
    this.#all.set(record.name, batcher);
    this.services.changes.notify();
    return batcher;
  }

  #specOf({ id, name, options, unresolved }: BatcherRecord): ActorSpec {
    return {
      id,
      subject: `Batcher "${name}"`,
      row: rowId.batcher(name),
      host: { role: "batcher", address: id, name, options, journal: this.#files.journalOf(id) },
      environment: {},
      startRefusal: variablesError(batcherOptions, { given: options, unresolved }),
      shared: true,
      log: logOf(name),
      openWorkerLog: () => this.services.logs.open(WORKER_LOG),
      maxRestarts: -1,
    };
  }

  #existing(name: string): RunningBatcher {
    const batcher = this.#all.get(name);
    if (batcher) return batcher;
    const advice = didYouMean(name, this.#all.keys()) || " Create it first.";
    throw troupeError("BATCHER_NOT_FOUND", `There is no batcher "${name}".${advice}`);
  }
}

/** Batchers that hold one name in turn write to one log, which so shows what became of the earlier one. */
function logOf(name: string): string {
  return `batcher-${fileNameFor(name)}`;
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
    ...actor.crashInfo,
    impairment: actor.impairment ?? null,
  };
}

/** A limit that a program names takes the place of the one from `troupe.json`, and of its placeholder. */
function withProgramsLimit(record: BatcherRecord, { maxDeliveries }: BatcherOptions): BatcherRecord {
  if (maxDeliveries === undefined || maxDeliveries === record.options.maxDeliveries) return record;
  const unresolved = unresolvedOf({ ...record.unresolved, maxDeliveries });
  return { ...record, options: withLimit(record.options, maxDeliveries), unresolved };
}

function withLimit(options: BatcherOptions, maxDeliveries: number | undefined): BatcherOptions {
  const changed = { ...options };
  if (maxDeliveries === undefined) delete changed.maxDeliveries;
  else changed.maxDeliveries = maxDeliveries;
  return changed;
}

/** The options that cannot be changed. To name the default of `maxRows` is the same as to leave it out. */
function fixedOptionsOf(options: BatcherOptions): BatcherOptions {
  return { ...withLimit(options, undefined), maxRows: maxRowsOf(options) };
}

/** The batch size and then the other options, as in "8 and maxWaitS 5". */
function describe({ batchSize, ...others }: BatcherOptions): string {
  const otherOptions = Object.entries(others).map((option) => option.join(" "));
  return [batchSize, ...otherOptions].join(" and ");
}
