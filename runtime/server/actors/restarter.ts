import { existsSync } from "node:fs";
import { join } from "node:path";
import type { ActorSelector } from "../../contracts/actors/methods";
import type { Result } from "../../contracts/control";
import { troupeError } from "../../contracts/errors/errors";
import { isEdited } from "../../storage/frozen-sources";
import { BUNDLE_FILE } from "../../storage/workspace";
import { isDeclared } from "../declarations";
import type { Services } from "../services";
import { STUCK_MS } from "./actor-launcher";
import { subjectOf } from "./actor-record";
import type { QualifiedName, RegisteredActor } from "./directory";
import type { ActorRegistry } from "./registry";
import type { ActorReloader } from "./reloader";
import type { SupervisedActor } from "./supervised-actor";
import { stuck } from "./trouble";
import { type Turn, untilGivenUp } from "./turns";

/** Starts a user's actor again, dead or alive, with the id, arguments, options and stored state that it had. */
export class ActorRestarter {
  constructor(
    private readonly services: Services,
    private readonly registry: ActorRegistry,
    private readonly reloader: ActorReloader,
  ) {}

  async restart(selector: ActorSelector, caller: AbortSignal): Promise<Result<"actors.restart">> {
    const { actor, isCutShort } = await this.registry.takeTurn(selector, caller, async (turn) => {
      const registered = this.registry.known(selector);
      const live = registered.record.death ? undefined : registered.actor;
      if (live) return { actor: live, isCutShort: await live.interrupt("restarted") };
      return { actor: await this.#revive(registered, turn, this.#keepsItsCode(registered)), isCutShort: false };
    });
    await untilStarted(actor, this.services, caller);
    return { isCutShort };
  }

  /** Moves the actor to its code as it is on disk. One that has failed starts again, and one that was killed stays dead. */
  async reload(selector: ActorSelector, caller: AbortSignal): Promise<void> {
    const revived = await this.registry.takeTurn(selector, caller, async (turn) => {
      const registered = this.registry.known(selector);
      const { death } = registered.record;
      if (death && !death.isExpected) return this.#revive(registered, turn, false);
      await this.reloader.reload(selector, turn);
      return undefined;
    });
    if (revived) await untilStarted(revived, this.services, caller);
  }

  /** Starts a dead family again as it was deployed, unless `troupe.json` has ceased to declare it by its turn. */
  async reviveDeclared(name: QualifiedName, caller: AbortSignal): Promise<void> {
    await this.registry.takeTurn(name, caller, async (turn) => {
      const registered = this.registry.known(name);
      const { id, isFamily, death } = registered.record;
      if (!death || !isFamily || !isDeclared(this.services.store, id)) return;
      await this.#revive(registered, turn, existsSync(this.#bundleFileOf(registered)));
    });
  }

  /** Whether a plain restart would run code from before an edit. Unlike the status, this sees an edit of a moment ago. */
  wouldRunOldCode(registered: RegisteredActor): boolean {
    if (registered.record.death && !this.#keepsItsCode(registered)) return false;
    return isEdited(this.#bundleFileOf(registered));
  }

  async #revive(registered: RegisteredActor, turn: Turn, keepsItsCode: boolean): Promise<SupervisedActor> {
    const { record, owner } = registered;
    if (owner?.signal.aborted) {
      const message = `${subjectOf(record)} belonged to a process that has ended, so it cannot be restarted. Create it anew.`;
      throw troupeError("ACTOR_DIED", message);
    }
    const update = keepsItsCode ? undefined : await this.reloader.currentCode(registered, turn);
    await registered.actor?.ended();
    turn.caller.throwIfAborted();
    return this.registry.revive(registered, update);
  }

  /** Code that never started is not worth keeping, and that of an actor which was ended on purpose is not kept. */
  #keepsItsCode(registered: RegisteredActor): boolean {
    const { death } = registered.record;
    return death?.hasRun === true && !death.isExpected && existsSync(this.#bundleFileOf(registered));
  }

  #bundleFileOf({ record }: RegisteredActor): string {
    return join(this.services.workspace.bundleFolder(record.code.bundle), BUNDLE_FILE);
  }
}

/** Waits until the actor is alive. Rejects if it dies, cannot start, or is stuck; a start that is stuck goes on. */
export async function untilStarted(actor: SupervisedActor, { clock }: Services, caller: AbortSignal): Promise<void> {
  const reasonToGiveUp = (): Error | undefined => {
    if (caller.aborted) return caller.reason as Error;
    if (actor.startOverrunMs < STUCK_MS) return undefined;
    return troupeError("UNRESPONSIVE", `${actor.spec.subject} is not up yet: ${stuck(actor.spec).message}`);
  };
  await untilGivenUp(clock, reasonToGiveUp, (signal) => actor.untilAlive(signal));
}
