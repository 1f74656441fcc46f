import { existsSync } from "node:fs";
import type { ActorSelector } from "../../contracts/actors/methods";
import type { Params, Result } from "../../contracts/control";
import { troupeError, TroupeError } from "../../contracts/errors/errors";
import { explain, explainedError, explanationOf } from "../../contracts/errors/explanation";
import { discardStoredMember } from "../../storage/state-journal";
import type { Session } from "../control/session";
import type { Services } from "../services";
import type { RegisteredActor } from "./directory";
import { journalOf, removeJournals } from "./journals";
import type { ActorRegistry } from "./registry";
import { untilStarted } from "./restarter";
import { checkAnswers } from "./silence";

/** Discards the stored state of a user's actor, family or member. State may be kept under a name that nothing holds. */
export class ActorResetter {
  constructor(
    private readonly services: Services,
    private readonly registry: ActorRegistry,
  ) {}

  /** An actor that is not dead starts again, and one that was alive is waited for. */
  async reset(selector: ActorSelector, caller: AbortSignal): Promise<void> {
    const restarting = await this.registry.takeTurn(selector, caller, async () => {
      const registered = this.registry.directory.find(selector);
      // A family and an actor may each have left state under the name. The holder's own goes last.
      const isFamily = registered?.record.isFamily === true;
      const journals = [!isFamily, isFamily].flatMap((kind) => this.#journalOf(selector, kind) ?? []);
      if (!registered && !journals.some((journal) => existsSync(journal))) throw this.registry.unknown(selector);
      const wasAlive = registered?.actor?.state === "ALIVE";
      await whileStopped(registered, caller, async () => {
        await removeJournals(journals);
        if (registered) this.services.sockets.dropAfterReset(registered.record.id);
      });
      return wasAlive ? registered.actor : undefined;
    });
    if (restarting) await untilStarted(restarting, this.services, caller).catch(throwDiscardedButDown);
  }

  /** Resets a member whose family cannot do that itself, because it is down or keeps going down. */
  async resetMember(request: Params<"actors.resetMember">, caller: Session): Promise<Result<"actors.resetMember">> {
    const { actor: selector, key, hasFamilyFailed } = request;
    const family = this.#findFamily(selector);
    const isLeftToFamily = async (): Promise<boolean> => !hasFamilyFailed && (await isUp(this.#findFamily(selector)));
    // A member that resets another must not wait for its own family to stop.
    const isCallerMember = caller.pid !== undefined && family?.actor?.pid === caller.pid;
    if (isCallerMember || (await isLeftToFamily())) return { isDone: false };
    if (family?.actor && !family.record.death && !family.record.options.durable) {
      // Its members are only in its memory: they are gone if it is down, and would all go if it were stopped.
      if (family.actor.state === "ALIVE") await checkAnswers(family.actor);
      return { isDone: family.actor.state !== "ALIVE", isMissing: true };
    }

    return this.registry.takeTurn(selector, caller.signal, async () => {
      // The command before this one may have brought the family up.
      if (await isLeftToFamily()) return { isDone: false };
      const registered = this.#findFamily(selector);
      const journal = this.#journalOf(selector, true);
      const isStored = journal !== undefined && existsSync(journal);
      if (!registered && !isStored) throw this.registry.unknown(selector);
      if (!isStored) return { isDone: true, isMissing: true };
      let isMissing = false;
      await whileStopped(registered, caller.signal, () => {
        isMissing = !discardStoredMember(journal, key);
        if (registered) this.services.sockets.dropAfterReset(registered.record.id, key);
      });
      return { isDone: true, isMissing };
    });
  }

  #findFamily(selector: ActorSelector): RegisteredActor | undefined {
    const registered = this.registry.directory.find(selector);
    if (!registered || registered.record.isFamily) return registered;
    if (registered.record.death) return undefined;
    const { name, id } = registered.record;
    throw troupeError("INVALID_ARGUMENT", `"${name ?? id}" is one actor and not a family, so it has no keys.`);
  }

  #journalOf(selector: ActorSelector, isFamily: boolean): string | undefined {
    const named = this.registry.byNameIfNamed(selector);
    return "id" in named ? undefined : journalOf(this.services.workspace, named, isFamily);
  }
}

async function isUp(family: RegisteredActor | undefined): Promise<boolean> {
  const actor = family?.actor;
  if (actor?.state === "ALIVE") await actor.worker?.responsiveness.check();
  return actor?.state === "ALIVE" && actor.impairment?.kind !== "UNRESPONSIVE";
}

/** Runs `discard` while none of the actor's code runs, unless the caller has gone by then. */
async function whileStopped(
  registered: RegisteredActor | undefined,
  caller: AbortSignal,
  discard: () => Promise<void> | void,
): Promise<void> {
  const discardIfWanted = async (): Promise<void> => {
    caller.throwIfAborted();
    await discard();
  };
  if (registered?.actor && !registered.record.death) {
    await registered.actor.interrupt("reset", discardIfWanted);
  } else {
    await registered?.actor?.ended();
    await discardIfWanted();
  }
}

function throwDiscardedButDown(error: unknown): never {
  if (!(error instanceof TroupeError)) throw error;
  const explanation = explain("The state was discarded. ", explanationOf(error));
  throw explainedError(error.code, explanation, { cause: error.cause, location: error.location });
}
