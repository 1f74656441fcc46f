import { deferred, ignore } from "../../base/deferred";
import { configNameOf } from "../../code/config-file";
import type { Config } from "../../contracts/config";
import { explanationOf, withoutLogTail } from "../../contracts/errors/explanation";
import { sameJson } from "../../contracts/values/json";
import { forEntry } from "../config-entries";
import type { Session } from "../control/session";
import { Declarations, isDeclared } from "../declarations";
import type { ConfigPlan } from "../feature";
import type { Services } from "../services";
import type { ActorRecord, ActorUpdate } from "../store/records";
import { subjectOf } from "./actor-record";
import { type DeclaredRecord, declaredRecords, entryOf, kindOf } from "./declared-records";
import type { RegisteredActor } from "./directory";
import type { ActorRegistry } from "./registry";
import { type ActorReloader, isUpToDate, START_LIMIT_MS } from "./reloader";
import { type ActorSpawner, alreadyExists } from "./spawner";
import type { SupervisedActor } from "./supervised-actor";
import type { Turn } from "./turns";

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

/** The actors and families that `troupe.json` declares. */
export class DeclaredActors {
  readonly #updatesUnderWay = new Map<RegisteredActor, UpdateUnderWay>();

  constructor(
    private readonly services: Services,
    private readonly registry: ActorRegistry,
    private readonly spawner: ActorSpawner,
    private readonly reloader: ActorReloader,
  ) {}

  /** Compiles and checks each declared actor and family, and changes nothing. */
  async plan(config: Config, session: Session): Promise<ConfigPlan> {
    const { root } = this.services.workspace;
    const records = await declaredRecords(config, this.services, session.signal);
    for (const record of records) await forEntry(root, entryOf(record), () => this.#holderOfOtherKind(record));
    const declarations = new Declarations(this.services.store, "actor");
    return {
      declared: { actors: Object.keys(config.actors ?? {}), families: Object.keys(config.families ?? {}) },
      apply: async () => {
        const notes = records.flatMap((record) => this.#noteOnStoredState(record) ?? []);
        // An actor that fails or is slow to start does not keep the others from being brought in line.
        const outcomes = await Promise.allSettled(
          records.map((record) => forEntry(root, entryOf(record), () => this.#apply(record, declarations, session))),
        );
        this.services.changes.notify();
        const failure = outcomes.find((outcome) => outcome.status === "rejected");
        if (failure) throw failure.reason;
        return notes;
      },
      prune: () => this.#prune(declarations),
    };
  }

  /** The holder of the name, if the file has turned that from an actor into a family or back. Throws for a program's own. */
  #holderOfOtherKind(record: DeclaredRecord): ActorRecord | undefined {
    const holder = this.registry.directory.holderOf(record);
    if (!holder || holder.isFamily === record.isFamily) return undefined;
    if (isDeclared(this.services.store, holder.id)) return holder;
    throw alreadyExists(holder);
  }

  /** A holder that code has made durable is easily declared without that option, and its data would then seem lost. */
  #noteOnStoredState(record: DeclaredRecord): string | undefined {
    const holder = this.registry.directory.holderOf(record);
    if (!holder?.options.durable) return undefined;
    const kept = "What it has stored stays on disk, unused";
    if (holder.isFamily !== record.isFamily) {
      return `${subjectOf(holder)} is replaced by the ${kindOf(record)} of that name. ${kept}.`;
    }
    if (record.options.durable) return undefined;
    return `${subjectOf(holder)} is no longer durable. ${kept}, until you declare it with "durable": true.`;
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
      const replaced = this.#holderOfOtherKind(record);
      if (replaced) {
        const reason = `a deploy replaced it with the ${kindOf(record)} of that name.`;
        await registry.kill({ actor: { id: replaced.id }, noRestart: true }, reason);
      }
      const holder = registry.directory.holderOf(record);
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
    const { registry, services } = this;
    const notes: string[] = [];
    for (const id of declarations.stale()) {
      const record = registry.directory.find({ id })?.record;
      const kill = (): Promise<void> => registry.kill({ actor: { id }, noRestart: true }, this.#whyRemoved(record));
      if (record && !record.death?.isExpected) {
        await kill();
        notes.push(`Removed ${kindOf(record)} "${record.name ?? id}".`);
      }
      // Until its declaration is gone, any call starts a family again. That takes a turn, so it cannot come between these two.
      await registry.takeTurn({ id }, services.stopping, async () => {
        await kill();
        await declarations.forget(id);
      });
    }
    return notes;
  }

  #whyRemoved(record: ActorRecord | undefined): string {
    const file = configNameOf(this.services.workspace.root);
    const kept = record?.options.durable ? " Declare it again to get at what it has stored." : "";
    return `a deploy removed it, because ${file} no longer declared it.${kept}`;
  }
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
