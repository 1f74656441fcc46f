import { setTimeout as sleep } from "node:timers/promises";
import { fileNameFor } from "../../io/workspace";
import type { ActorIdentity, LogSource, Params } from "../../protocol/control";
import { ignore } from "../../protocol/deferred";
import { TroupeError, troupeError } from "../../protocol/errors";
import { didYouMean } from "../../protocol/nearest";
import { actorOptions, check } from "../../protocol/option-schemas";
import type { ActorInfo } from "../../protocol/status";
import { formatTarget, targetName } from "../../protocol/target";
import { fromWireError, toWireError } from "../../protocol/wire-error";
import { admit } from "../admit";
import { randomId } from "../ids";
import { KeyedLock } from "../keyed-lock";
import type { Services } from "../services";
import type { ActorRecord } from "../store/records";
import type { Death, SupervisedActor } from "./supervised-actor";

const MAX_DEAD_RECORDS = 100;
const SHUTDOWN_GRACE_MS = 500;

interface Entry {
  record: ActorRecord;
  /** Absent for one that was already dead when the runtime started. */
  readonly actor?: SupervisedActor | undefined;
  readonly isRestored: boolean;
}

/** The users' actors: their names, their records, and who owns those without a name. */
export class ActorRegistry {
  readonly #byId = new Map<string, Entry>();
  /** The live holder of each name, or else its last dead one. */
  readonly #byName = new Map<string, Entry>();
  readonly #dead = new Set<Entry>();
  readonly #names = new KeyedLock();

  constructor(private readonly services: Services) {
    for (const record of services.store.all("actors")) this.#add(record, true);
  }

  /** An actor without a name ends when `ownerGone` aborts. */
  async spawn(request: Params<"actors.spawn">, ownerGone: AbortSignal): Promise<ActorIdentity> {
    const given = check(actorOptions, request.options, "actor options");
    if (given.name !== undefined) this.#refuseIfTaken(given.name);
    const { code, description, options } = await admit(this.services, request.target, actorOptions, given);
    if (description.kind !== "class") {
      const advice = description.kind === "function" ? " Run a function as a job instead." : "";
      throw troupeError("INVALID_TARGET", `${formatTarget(code)} is not a class, so it cannot be an actor.${advice}`);
    }
    const record: ActorRecord = { id: randomId(), code, args: request.args, options };
    const { name } = options;
    if (name === undefined) this.#addOwned(record, ownerGone);
    else await this.#names.run(name, () => this.#addNamed(record, name));
    return { id: record.id, label: name ?? targetName(code) };
  }

  get(name: string): ActorInfo {
    const entry = this.#named(name);
    if (!entry.record.death) return infoOf(entry);
    const { message, location } = fromWireError(entry.record.death.error) as TroupeError;
    throw troupeError("ACTOR_DIED", `${message}\nThe name is free to be registered again.`, { location });
  }

  liveNames(): string[] {
    return [...this.#byName].filter(([, { record }]) => !record.death).map(([name]) => name);
  }

  /** Killing an actor that has crashed only takes it off the list. */
  async kill({ id, name }: Params<"actors.kill">): Promise<void> {
    const entry = name === undefined ? this.#byId.get(id ?? "") : this.#named(name);
    if (!entry || entry.record.death?.isExpected) return;
    const reason = "it was killed.";
    const error = toWireError(troupeError("ACTOR_DIED", `${subjectOf(entry.record)} is dead: ${reason}`));
    const death = { error, hasRun: true, ...entry.record.death, isExpected: true };
    await this.#save({ ...entry.record, death });
    this.#bury(entry, death);
    await entry.actor?.kill(reason);
  }

  /** The live actors, and those that died without being asked to. */
  status(): ActorInfo[] {
    return [...this.#byId.values()].filter(({ record }) => !record.death?.isExpected).map(infoOf);
  }

  logsOf(nameOrId: string): LogSource[] {
    const entry = this.#byName.get(nameOrId) ?? this.#byId.get(nameOrId);
    return entry ? [{ label: "", path: this.services.logs.path(logOf(entry.record)) }] : [];
  }

  #named(name: string): Entry {
    const entry = this.#byName.get(name);
    if (entry) return entry;
    const advice = didYouMean(name, this.liveNames()) || " Register it first.";
    throw troupeError("ACTOR_NOT_FOUND", `No actor is named "${name}".${advice}`);
  }

  #refuseIfTaken(name: string): void {
    const holder = this.#byName.get(name);
    if (!holder || holder.record.death) return;
    const message = `An actor named "${name}" is already running (${formatTarget(holder.record.code)}). Kill it first, or choose another name.`;
    throw troupeError("ACTOR_ALREADY_EXISTS", message);
  }

  async #addNamed(record: ActorRecord, name: string): Promise<void> {
    this.#refuseIfTaken(name);
    const predecessor = this.#byName.get(name);
    if (predecessor) this.#forget(predecessor);
    await this.#save(record);
    this.#add(record);
  }

  #addOwned(record: ActorRecord, ownerGone: AbortSignal): void {
    ownerGone.throwIfAborted();
    const { actor } = this.#add(record);
    const end = (): void => void actor?.stop("leaving", 5000);
    ownerGone.addEventListener("abort", end);
    actor?.changes.subscribe(() => actor.death && ownerGone.removeEventListener("abort", end));
  }

  #add(record: ActorRecord, isRestored = false): Entry {
    const { id, code, args, options, death } = record;
    const { supervisor, stopping } = this.services;
    stopping.throwIfAborted();
    const actor = death
      ? undefined
      : supervisor.start({
          id,
          subject: subjectOf(record),
          host: { role: "actor", address: id, code, args, maxConcurrency: 1 },
          environment: options,
          shared: false,
          log: logOf(record),
          maxRestarts: 0,
        });
    const entry: Entry = { record, actor, isRestored };
    this.#byId.set(id, entry);
    if (options.name !== undefined) this.#byName.set(options.name, entry);
    if (death) {
      supervisor.rememberDeath(id, fromWireError(death.error));
      this.#bury(entry, death);
    }
    actor?.changes.subscribe(() => actor.death && void this.#onDeath(entry, actor.death, actor.hasRun).catch(ignore));
    this.services.changes.notify();
    return entry;
  }

  async #onDeath(entry: Entry, { error, isExpected, signal }: Death, hasRun: boolean): Promise<void> {
    if (entry.record.death || this.services.stopping.aborted) return;
    // One that a restart of the runtime could not bring back was running before, and its loss is news.
    const wasRunning = hasRun || entry.isRestored;
    this.#bury(entry, { error: toWireError(error), isExpected, hasRun: wasRunning });
    // When the machine shuts down, workers may get the signal just before the runtime does. They must come back.
    if (signal === "SIGTERM" || signal === "SIGHUP")
      await sleep(SHUTDOWN_GRACE_MS, undefined, { signal: this.services.stopping });
    if (this.#byId.has(entry.record.id)) await this.#save(entry.record);
  }

  #bury(entry: Entry, death: ActorRecord["death"]): void {
    entry.record = { ...entry.record, death };
    this.#dead.add(entry);
    for (const oldest of this.#dead) {
      if (this.#dead.size <= MAX_DEAD_RECORDS) break;
      this.#forget(oldest);
    }
    this.services.changes.notify();
  }

  #forget(entry: Entry): void {
    const { id, options } = entry.record;
    this.#dead.delete(entry);
    this.#byId.delete(id);
    if (options.name === undefined) return;
    if (this.#byName.get(options.name) === entry) this.#byName.delete(options.name);
    this.services.store.remove("actors", id).catch(ignore);
  }

  async #save(record: ActorRecord): Promise<void> {
    if (record.options.name !== undefined) await this.services.store.put("actors", record);
  }
}

function subjectOf({ id, code, options }: ActorRecord): string {
  return options.name === undefined ? `Actor ${targetName(code)} (${id})` : `Actor "${options.name}"`;
}

/** Actors of one name write to one log, so a successor's log also shows why its predecessor ended. */
function logOf({ id, options }: ActorRecord): string {
  return `actor-${options.name === undefined ? id : fileNameFor(options.name)}`;
}

function infoOf({ record: { id, code, options, death }, actor }: Entry): ActorInfo {
  const error = death && fromWireError(death.error);
  return {
    id,
    name: options.name ?? null,
    target: formatTarget(code),
    state: death || !actor ? "DEAD" : actor.state,
    pid: actor?.pid ?? null,
    methods: actor?.methods ?? [],
    message: error ? error.message.replace(/^.*? is dead: /s, "") : (actor?.message ?? ""),
    location: error instanceof TroupeError ? error.location : undefined,
    hasRun: death?.hasRun ?? actor?.hasRun ?? false,
  };
}
