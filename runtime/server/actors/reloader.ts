import { resolve } from "node:path";
import { randomId } from "../../base/ids";
import { messageOf } from "../../base/thrown";
import { formatDuration } from "../../base/words";
import type { ActorSelector } from "../../contracts/actors/methods";
import { actorOrFamilyOptions } from "../../contracts/actors/options";
import { troupeError, TroupeError } from "../../contracts/errors/errors";
import { explain, explainedError, explanationOf, withoutLogTail } from "../../contracts/errors/explanation";
import { sameJson } from "../../contracts/values/json";
import { admit } from "../admit";
import type { Services } from "../services";
import type { ActorRecord, ActorUpdate } from "../store/records";
import { variablesError } from "../unresolved";
import { STUCK_MS } from "./actor-launcher";
import { specOf, subjectOf } from "./actor-record";
import { checkRecord } from "./check-record";
import type { RegisteredActor } from "./directory";
import { hasNewCodeWritten, withUpdateDecided } from "./pending-update";
import type { ActorRegistry, LiveActor } from "./registry";
import type { SupervisedActor } from "./supervised-actor";
import { type Turn, untilGivenUp } from "./turns";

/** How long new code may take to start, beyond what the actor is known to need. Its callers wait for all of that time. */
export const START_LIMIT_MS = 120_000;

/**
 * Moves a user's actor to new code or options. The actor keeps its id, so its handles go on working.
 *
 * A start that is merely slow is left to finish. Once it is stuck it is given up if a later command waits, if its caller
 * has gone, or at the limit. `pending-update.ts` says how the actor then goes back to its old code safely.
 */
export class ActorReloader {
  constructor(
    private readonly services: Services,
    private readonly registry: ActorRegistry,
  ) {}

  /** Moves a live actor to its code as it is on disk, in a turn that the caller has taken. */
  async reload(selector: ActorSelector, turn: Turn): Promise<void> {
    const update = await this.currentCode(this.registry.live(selector), turn);
    await this.update(this.registry.live(selector), update, turn);
  }

  /** Compiles and checks the actor's source as it is now, and changes nothing. */
  async currentCode(registered: RegisteredActor, turn: Turn): Promise<ActorUpdate> {
    const { clock, workspace } = this.services;
    const { record } = registered;
    const { args, given, unresolved } = record;
    const refusal = variablesError(actorOrFamilyOptions, record);
    if (refusal) throw refusal;
    const startedMs = clock.monotonicMs();
    const reasonToGiveUp = (): Error | undefined => {
      if (turn.caller.aborted) return turn.caller.reason as Error;
      if (registered.record.death && !record.death) return registered.actor?.death?.error;
      if (!turn.isAwaited() || clock.monotonicMs() - startedMs < STUCK_MS) return undefined;
      const message = `The top level of ${record.code.file} was still running when a later command for ${subjectOf(record)} took over. Nothing was changed.`;
      return troupeError("RELOAD_FAILED", message);
    };
    const target = { ...record.code, file: resolve(workspace.root, record.code.file) };
    const { code, description, options } = await untilGivenUp(clock, reasonToGiveUp, (signal) =>
      admit(this.services, target, actorOrFamilyOptions.schema, given, signal),
    );
    checkRecord({ ...record, code, options }, description);
    return { code, args, options, given, unresolved };
  }

  /** Restarts the actor with the update, in a turn that the caller has taken. `isAbandoned` gives up a stuck start. */
  async update(
    registered: LiveActor,
    update: ActorUpdate,
    turn: Turn,
    isAbandoned = () => turn.caller.aborted,
  ): Promise<void> {
    const { clock, workspace, logs } = this.services;
    const { actor, record } = registered;
    const pendingUpdate = isUpToDate(record, update) ? undefined : { ...update, updateId: randomId() };
    const spec = specOf({ ...record, ...pendingUpdate }, workspace);
    const isOnNewCode = (): boolean => registered.record.updateId !== record.updateId;
    turn.caller.throwIfAborted();
    // A disk that refuses writes is found out here, while the old code still runs undisturbed.
    if (pendingUpdate) await this.registry.records.change(registered, { pendingUpdate });

    const replace = (signal: AbortSignal): Promise<void> =>
      actor.replace(spec, {
        signal,
        beforeStart: () => {
          if (turn.caller.aborted) throw new Error("the command was interrupted.");
        },
        afterStart: () => this.#confirm(registered),
        mayGoBack: async () => {
          await this.#decide(registered);
          return !isOnNewCode();
        },
      });
    try {
      await untilGivenUp(clock, () => reasonToGiveUpStart(actor, turn, isAbandoned()), replace);
    } catch (cause) {
      await this.#decide(registered);
      if (actor.death) throw actor.death.error;
      const error = reloadFailed(record, cause, isOnNewCode());
      if (pendingUpdate && !isOnNewCode()) registered.failedUpdate = { bundle: update.code.bundle, error };
      logs.note(actor.spec.log, `A reload has failed. ${withoutLogTail(error)}`);
      throw error;
    }
    registered.deployFailure = undefined;
    registered.failedUpdate = undefined;
    this.services.changes.notify();
  }

  /** Makes the pending update final, now that its code has started. Throws if nothing on disk says that it is. */
  async #confirm(registered: RegisteredActor): Promise<void> {
    const { pendingUpdate } = registered.record;
    if (!pendingUpdate) return;
    try {
      await this.registry.records.change(registered, { ...pendingUpdate, pendingUpdate: undefined });
    } catch (error) {
      // The new code is still running and may yet write, so it is too early to decide against it.
      if (!hasNewCodeWritten(registered.record, this.services.workspace)) throwUnsaved(error);
      await this.#decide(registered);
    }
  }

  /** Ends a pending update that was not confirmed. The next runtime decides alike, so this need not reach the disk now. */
  async #decide(registered: RegisteredActor): Promise<void> {
    if (!registered.record.pendingUpdate) return;
    registered.record = withUpdateDecided(registered.record, this.services.workspace);
    await this.registry.records.saveEventually(registered);
  }
}

export function isUpToDate(record: ActorRecord, update: ActorUpdate): boolean {
  return sameJson({ ...record, ...update }, record);
}

function reasonToGiveUpStart(actor: SupervisedActor, turn: Turn, isAbandoned: boolean): Error | undefined {
  if (!actor.isStuck && !actor.waitReason) return undefined;
  const giveUp = (when: string): Error => new Error(`the new code had not finished starting ${when}`);
  if (turn.isAwaited()) return giveUp("when a later command took over.");
  if (isAbandoned) return giveUp("when the command was interrupted.");
  if (actor.startOverrunMs < START_LIMIT_MS) return undefined;
  const advice = "Mend its constructor or onStart. If it needs that long, kill the actor and register it again.";
  return giveUp(`after ${formatDuration(actor.startingMs)}. ${advice}`);
}

/** The store's own message says that nothing was changed, but by now the old code has been stopped. */
function throwUnsaved(error: unknown): never {
  const cause = error instanceof Error ? (error.cause ?? error) : error;
  throw new Error(`the reload could not be saved (${messageOf(cause)}). Check the disk and try again.`);
}

function reloadFailed(record: ActorRecord, cause: unknown, isOnNewCode: boolean): TroupeError {
  const outcome = isOnNewCode
    ? "stays on its new code, which has already stored state, although that did not start"
    : "goes on with its old code";
  const explanation = explain(`${subjectOf(record)} ${outcome}: `, explanationOf(cause));
  const details = cause instanceof TroupeError ? { cause: cause.cause, location: cause.location } : {};
  return explainedError("RELOAD_FAILED", explanation, details);
}
