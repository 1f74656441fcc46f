import { existsSync } from "node:fs";
import { join } from "node:path";
import type { ActorSelector } from "../../contracts/actors/methods";
import type { Result } from "../../contracts/control";
import { troupeError } from "../../contracts/errors/errors";
import { BUNDLE_FILE } from "../../storage/workspace";
import type { Services } from "../services";
import { STUCK_MS } from "./actor-launcher";
import { subjectOf } from "./actor-record";
import type { RegisteredActor } from "./directory";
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
      const registered = this.registry.directory.find(selector);
      if (!registered) throw this.registry.unknown(selector);
      const live = registered.record.death ? undefined : registered.actor;
      if (live) return { actor: live, isCutShort: await live.interrupt("restarted") };
      return { actor: await this.#revive(registered, turn), isCutShort: false };
    });
    await untilStarted(actor, this.services, caller);
    return { isCutShort };
  }

  async #revive(registered: RegisteredActor, turn: Turn): Promise<SupervisedActor> {
    const { record, owner } = registered;
    if (owner?.signal.aborted) {
      const message = `${subjectOf(record)} belonged to a process that has ended, so it cannot be restarted. Create it anew.`;
      throw troupeError("ACTOR_DIED", message);
    }
    const update = this.#keepsItsCode(registered) ? undefined : await this.reloader.currentCode(registered, turn);
    await registered.actor?.ended();
    turn.caller.throwIfAborted();
    return this.registry.revive(registered, update);
  }

  /** Code that never started is not worth keeping, and that of an actor which was ended on purpose is not kept. */
  #keepsItsCode({ record: { code, death } }: RegisteredActor): boolean {
    const bundleFile = join(this.services.workspace.bundleFolder(code.bundle), BUNDLE_FILE);
    return death?.hasRun === true && !death.isExpected && existsSync(bundleFile);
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
