import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { ActorSelector } from "../../contracts/actors/methods";
import { actorOrFamilyOptions } from "../../contracts/actors/options";
import { TroupeError } from "../../contracts/errors/errors";
import { explain, explainedError, explanationOf } from "../../contracts/errors/explanation";
import { syncFolder } from "../../storage/atomic-file";
import { admit } from "../admit";
import type { Services } from "../services";
import type { ActorRecord } from "../store/records";
import { journalOf, specOf, subjectOf } from "./actor-record";
import { checkRecord } from "./check-record";
import { selectorOf } from "./directory";
import type { ActorRegistry } from "./registry";

/** Gives a user's actor new code, new options or an empty state. The actor keeps its id, so its handles go on working. */
export class ActorReplacer {
  constructor(
    private readonly services: Services,
    private readonly registry: ActorRegistry,
  ) {}

  /** Moves the actor to its code as it is on disk, with the options that it was given. */
  reload(selector: ActorSelector): Promise<void> {
    return this.replace(selector, async (record) => {
      const target = { ...record.code, file: resolve(this.services.workspace.root, record.code.file) };
      const { schema } = actorOrFamilyOptions;
      const { code, description, options } = await admit(this.services, target, schema, record.given);
      checkRecord({ ...record, code, options }, description);
      return { code, options };
    });
  }

  /** Restarts the actor with the changes that `revise` makes to its record. They are stored only if that start succeeds. */
  replace(selector: ActorSelector, revise: (record: ActorRecord) => Promise<Partial<ActorRecord>>): Promise<void> {
    return this.registry.withLock(this.#byNameIfNamed(selector), async () => {
      const registered = this.registry.live(selector);
      const update = await revise(registered.record);
      try {
        await registered.actor.replace(specOf({ ...registered.record, ...update }, this.services.workspace));
      } catch (cause) {
        throw registered.actor.death?.error ?? reloadFailed(registered.record, cause);
      }
      registered.record = { ...registered.record, ...update };
      await this.registry.save(registered.record);
    });
  }

  /** Discards the stored state, and restarts the actor if it is alive. State may be kept under a name that nothing holds. */
  reset(selector: ActorSelector): Promise<void> {
    return this.registry.withLock(this.#byNameIfNamed(selector), async () => {
      const registered = this.registry.directory.find(selector);
      const journals = this.#journalsOf(selector);
      if (registered?.actor && !registered.record.death) {
        return registered.actor.replace(registered.actor.spec, () => removeJournals(journals));
      }
      if (!registered && !journals.some((journal) => existsSync(journal))) throw this.registry.unknown(selector);
      await registered?.actor?.ended();
      await removeJournals(journals);
    });
  }

  /** A request by id has to take the same lock, and finds the same journals, as a request by the actor's name. */
  #byNameIfNamed(selector: ActorSelector): ActorSelector {
    const registered = this.registry.directory.find(selector);
    return registered ? selectorOf(registered.record) : selector;
  }

  /** A family and an actor may each have left state under the name. */
  #journalsOf(selector: ActorSelector): string[] {
    const named = this.#byNameIfNamed(selector);
    if ("id" in named) return [];
    return [true, false].map((isFamily) => journalOf(this.services.workspace, named.namespace, named.name, isFamily));
  }
}

function reloadFailed(record: ActorRecord, cause: unknown): Error {
  const explanation = explain(`${subjectOf(record)} goes on with its old code: `, explanationOf(cause));
  const details = cause instanceof TroupeError ? { cause: cause.cause, location: cause.location } : { cause };
  return explainedError("RELOAD_FAILED", explanation, details);
}

async function removeJournals(journals: readonly string[]): Promise<void> {
  for (const journal of journals.filter((path) => existsSync(path))) {
    await rm(journal);
    syncFolder(dirname(journal));
  }
}
