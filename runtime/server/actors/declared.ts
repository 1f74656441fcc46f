import { resolve } from "node:path";
import { deferred, ignore } from "../../base/deferred";
import { randomId } from "../../base/ids";
import { readConfigSection } from "../../code/config-file";
import { actorOrFamilyOptions } from "../../contracts/actors/options";
import type { Config } from "../../contracts/config";
import type { ConfigEntry } from "../../contracts/config-entry";
import { explanationOf, withoutLogTail } from "../../contracts/errors/explanation";
import { DEFAULT_NAMESPACE } from "../../contracts/names";
import type { TargetRef } from "../../contracts/target";
import { sameJson } from "../../contracts/values/json";
import { admit } from "../admit";
import { forEntry } from "../config-entries";
import type { Session } from "../control/session";
import { Declarations, declaredCode, isDeclared } from "../declarations";
import type { ConfigPlan } from "../feature";
import type { Services } from "../services";
import type { ActorRecord, ActorUpdate } from "../store/records";
import { unresolvedOf } from "../unresolved";
import { checkRecord } from "./check-record";
import type { QualifiedName, RegisteredActor } from "./directory";
import type { ActorRegistry } from "./registry";
import { type ActorReloader, isUpToDate, START_LIMIT_MS } from "./reloader";
import { type ActorSpawner, alreadyExists } from "./spawner";
import type { SupervisedActor } from "./supervised-actor";
import type { Turn } from "./turns";

type Declaration = NonNullable<Config["actors"]>[string];

/** The record that a declared actor gets if its name is free. */
type DeclaredRecord = ActorRecord & QualifiedName;

/** An update that a deploy has begun. A second deploy of the same update waits for it. */
interface UpdateUnderWay {
  readonly update: ActorUpdate;
  readonly turn: Turn;
  readonly overOrStuck: Promise<void>;
  /**
   * Whether the deploy has gone before it was answered. One that goes later may have run out of patience, or have failed
   * over something else, and neither is a reason to give up a slow start.
   */
  isAbandoned: boolean;
}

/** The actors that `troupe.json` declares. */
export class DeclaredActors {
  readonly #updatesUnderWay = new Map<RegisteredActor, UpdateUnderWay>();

  constructor(
    private readonly services: Services,
    private readonly registry: ActorRegistry,
    private readonly spawner: ActorSpawner,
    private readonly reloader: ActorReloader,
  ) {}

  /** Compiles and checks each declared actor, and changes nothing. */
  async plan({ actors = {}, written }: Config, session: Session): Promise<ConfigPlan> {
    const { root } = this.services.workspace;
    const records: DeclaredRecord[] = [];
    for (const [name, declaration] of Object.entries(actors)) {
      const entry = actorEntryOf(name, declaration);
      const record = await forEntry(root, entry, () => this.#recordOf(name, declaration, session));
      records.push({ ...record, unresolved: unresolvedOf(written.actors?.[name]) });
    }
    const declarations = new Declarations(this.services.store, "actor");
    return {
      declared: { actors: Object.keys(actors) },
      apply: async () => {
        // An actor that fails or is slow to start does not keep the others from being brought in line.
        const outcomes = await Promise.allSettled(
          records.map((record) =>
            forEntry(root, actorEntryOf(record.name, record), () => this.#apply(record, declarations, session)),
          ),
        );
        this.services.changes.notify();
        const failure = outcomes.find((outcome) => outcome.status === "rejected");
        if (failure) throw failure.reason;
        return [];
      },
      prune: () => this.#prune(declarations),
    };
  }

  /** Whether the file, as it is now, declares this actor with another target, other arguments or other options. */
  differs({ id, name, code, args, given }: ActorRecord): boolean {
    const { store, workspace } = this.services;
    if (name === undefined || !isDeclared(store, id)) return false;
    const target = { file: resolve(workspace.root, code.file), exportName: code.exportName };
    try {
      const declaration = readConfigSection(workspace.root, "actors")?.[name];
      return declaration !== undefined && !sameJson(this.#read(name, declaration), { target, args, given });
    } catch {
      // The file was sound when it was last applied, so it has been edited. A deploy says what is wrong with it.
      return true;
    }
  }

  #read(name: string, declaration: Declaration): Pick<ActorRecord, "args" | "given"> & { target: TargetRef } {
    const { target, args, ...options } = declaration;
    const given = actorOrFamilyOptions.checkReceived({ ...options, name }, "actor options");
    return { ...declaredCode(this.services.workspace.root, target, args), given };
  }

  async #recordOf(name: string, declaration: Declaration, { signal }: Session): Promise<DeclaredRecord> {
    const { target, args, given } = this.#read(name, declaration);
    const { schema } = actorOrFamilyOptions;
    const { code, description, options } = await admit(this.services, target, schema, given, signal);
    const namespace = options.namespace ?? DEFAULT_NAMESPACE;
    const record = { id: randomId(), name, namespace, isFamily: false, isDetached: true, code, args, options, given };
    checkRecord(record, description);
    const holder = this.registry.directory.holderOf(record);
    if (holder?.isFamily) throw alreadyExists(holder);
    return record;
  }

  /**
   * Creates the actor, or brings the holder of its name in line. This does not wait for a first start, nor for an update
   * that is stuck: those go on, and the status says how they fare.
   */
  async #apply(record: DeclaredRecord, declarations: Declarations, session: Session): Promise<void> {
    const { registry, services } = this;
    const { name, namespace } = record;
    const present = registry.directory.find({ name, namespace });
    const underWay = present && this.#updatesUnderWay.get(present);
    // To take a turn would give up a slow start of the very code that this deploy asks for.
    if (underWay && sameJson(underWay.update, updateOf(record)) && !underWay.turn.isAwaited()) {
      underWay.isAbandoned = false;
      await declarations.add(present.record.id);
      return underWay.overOrStuck;
    }
    const stuck = deferred();
    // Once any of the file has been applied the rest follows, whether or not the caller still waits.
    const applied = registry.takeTurn({ name, namespace }, services.stopping, async (turn) => {
      const holder = registry.directory.holderOf(record);
      if (holder?.isFamily) throw alreadyExists(holder);
      // The declaration is stored first, so that no actor of the file's is ever taken for one of a program's.
      await declarations.add((holder ?? record).id);
      if (holder) await this.#bringInLine(record, turn, session.signal, stuck.resolve);
      else await this.spawner.start(record, session, turn);
    });
    await Promise.race([applied, stuck.promise]);
  }

  async #bringInLine(record: DeclaredRecord, turn: Turn, caller: AbortSignal, onStuck: () => void): Promise<void> {
    const { name, namespace } = record;
    const registered = this.registry.live({ name, namespace });
    const { actor } = registered;
    const update = updateOf(record);
    registered.deployFailure = undefined;
    registered.failedUpdate = undefined;
    if (isUpToDate(registered.record, update)) {
      // What kept the actor from starting may have been mended outside of its code.
      if (needsFreshStart(actor)) await actor.interrupt("restarted");
      return;
    }
    const updated = new AbortController();
    const stuck = untilNewStartIsStuck(actor, caller, updated.signal).then(() => {
      underWay.isAbandoned = caller.aborted;
      onStuck();
    }, ignore);
    const updating = this.reloader.update(registered, update, turn, () => underWay.isAbandoned);
    const overOrStuck = Promise.race([updating, stuck]);
    overOrStuck.catch(ignore);
    const underWay: UpdateUnderWay = { update, turn, overOrStuck, isAbandoned: false };
    this.#updatesUnderWay.set(registered, underWay);
    try {
      await updating;
    } catch (error) {
      // If the start was stuck for a while, the deploy has been answered, and follows the status by now.
      registered.deployFailure = withoutLogTail(explanationOf(error));
      this.services.changes.notify();
      throw error;
    } finally {
      this.#updatesUnderWay.delete(registered);
      updated.abort();
    }
  }

  async #prune(declarations: Declarations): Promise<string[]> {
    const notes: string[] = [];
    for (const id of declarations.stale()) {
      const record = this.registry.directory.find({ id })?.record;
      if (record && !record.death?.isExpected) {
        await this.registry.kill({ actor: { id }, noRestart: true });
        notes.push(`Removed actor "${record.name ?? id}".`);
      }
      await declarations.forget(id);
    }
    return notes;
  }
}

function actorEntryOf(name: string, { namespace }: { namespace?: string | undefined }): ConfigEntry {
  return { kind: "actor", name, namespace };
}

function updateOf({ code, args, options, given, unresolved }: ActorRecord): ActorUpdate {
  return { code, args, options, given, unresolved };
}

/** A start that is stuck may only be slow, and would lose its progress at every deploy. */
function needsFreshStart({ state, impairment, startOverrunMs }: SupervisedActor): boolean {
  if (state === "ALIVE") return false;
  return impairment?.kind === "FAILING" || impairment?.kind === "CRASHING" || startOverrunMs >= START_LIMIT_MS;
}

/** Also resolves when the caller has gone, since a start that waits for resources is never stuck. */
async function untilNewStartIsStuck(actor: SupervisedActor, caller: AbortSignal, signal: AbortSignal): Promise<void> {
  const oldSpec = actor.spec;
  const isStuck = (): boolean => actor.spec !== oldSpec && actor.isStuck;
  await actor.changes.until(isStuck, AbortSignal.any([caller, signal])).catch(() => signal.throwIfAborted());
}
