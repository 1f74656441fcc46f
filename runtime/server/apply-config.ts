import { KeyedLock } from "../base/keyed-lock";
import type { Variables } from "../base/secrets";
import { messageOf } from "../base/thrown";
import { configNameOf, readConfig, RUNTIME_VARIABLES_ADVICE } from "../code/config-file";
import type { Config } from "../contracts/config";
import { troupeError } from "../contracts/errors/errors";
import { explainedError, explanationOf, mapExplanation } from "../contracts/errors/explanation";
import { CONFIG_FILE } from "../contracts/names";
import { valuesOfVariables } from "../contracts/placeholders";
import type { AppliedConfig } from "../contracts/runtime";
import { asTroupeError, type Session } from "./control/session";
import type { ConfigPlan, Feature } from "./feature";

/**
 * Converges on `troupe.json`. The whole file is compiled, loaded and checked before any of it is applied, and nothing is
 * removed that the file did not declare earlier. One deploy at a time makes its changes, but waiting for their outcome
 * holds up no other deploy, since that may be the one that mends them.
 */
export class ConfigApplier {
  readonly #lock = new KeyedLock();

  constructor(
    private readonly features: readonly Feature[],
    private readonly root: string,
  ) {}

  async apply(session: Session, callersVariables: Variables = {}): Promise<AppliedConfig> {
    const { config, plans, notes } = await this.#lock.run("", () => this.#makeChanges(session), session.signal);
    notes.push(...notesOnIgnored(callersVariables, config));
    try {
      for (const plan of plans) notes.push(...((await plan.awaitOutcome?.()) ?? []));
    } catch (error) {
      throw partlyApplied(error, [], this.root);
    }
    const declared = Object.fromEntries(plans.flatMap((plan) => Object.entries(plan.declared)));
    return { ...declared, notes } as AppliedConfig;
  }

  async #makeChanges(session: Session): Promise<{ config: Config; plans: ConfigPlan[]; notes: string[] }> {
    const config = readConfig(this.root);
    if (!config) {
      throw troupeError(
        "FILE_NOT_FOUND",
        `There is no ${CONFIG_FILE} in ${this.root}. Write one, or name a target to deploy.`,
      );
    }
    const plans: ConfigPlan[] = [];
    for (const feature of this.features) {
      if (feature.planConfig) plans.push(await feature.planConfig(config, session));
    }
    // Compiling takes a while. Past this point the whole file is applied, whether or not its caller still waits.
    session.signal.throwIfAborted();
    return { config, plans, notes: await carryOut(plans.toReversed(), config, this.root) };
  }
}

/** Whoever runs `PORT=1 troupe deploy` against a runtime that was started earlier has to hear that this had no effect. */
function notesOnIgnored(callersVariables: Variables, { written }: Config): string[] {
  const used = Object.entries(valuesOfVariables(written, callersVariables));
  const names = used.filter(([name, value]) => value !== process.env[name]).map(([name]) => name);
  if (names.length === 0) return [];
  return [`This command's value of ${names.join(" and ")} was not used. ${RUNTIME_VARIABLES_ADVICE}`];
}

async function carryOut(plans: readonly ConfigPlan[], config: Config, root: string): Promise<string[]> {
  const notes: string[] = [];
  const undoPreparations = new Map<ConfigPlan, (() => Promise<void>) | undefined>();
  const notBegun = new Set(plans);
  let mayBePartial = false;
  try {
    for (const plan of plans) undoPreparations.set(plan, await plan.prepare?.());
    // The applications are stored in one write, but each actor, family, batcher and schedule in a write of its own.
    const { actors, families, batchers, schedules } = config;
    mayBePartial = Object.keys({ ...actors, ...families, ...batchers, ...schedules }).length > 0;
    for (const plan of plans) {
      notBegun.delete(plan);
      notes.push(...(await plan.apply()));
      undoPreparations.delete(plan);
    }
    mayBePartial = true;
    for (const plan of plans) notes.push(...((await plan.prune?.()) ?? []));
    return notes;
  } catch (error) {
    for (const undo of undoPreparations.values()) await undo?.();
    throw mayBePartial ? partlyApplied(error, [...notBegun], root) : error;
  }
}

function partlyApplied(thrown: unknown, skipped: readonly ConfigPlan[], root: string): Error {
  const error = asTroupeError(thrown, "config.apply");
  const { code, cause, location, entry } = error;
  const sections = skipped.flatMap(({ declared }) => Object.entries(declared));
  const kinds = sections.filter(([, names]) => names.length > 0).map(([kind]) => kind);
  const exception = kinds.length > 0 ? `, but none of its ${kinds.join(" or ")}` : "";
  const outcome = `Part of ${configNameOf(root)} may have been applied${exception}.`;
  if (code === "STORAGE_FAILED") {
    // The store's own error says that nothing was changed, which holds only for the write that it refused.
    const problem = `Troupe could not save its state: ${messageOf(cause ?? error)}.`;
    return troupeError(code, `${problem} ${outcome} Check the disk, and deploy again to apply the rest.`, { cause });
  }
  const addOutcome = (text: string): string =>
    `${text}\n${outcome} Mend the cause, and deploy again to apply the rest.`;
  const explanation = mapExplanation(explanationOf(error), addOutcome);
  return explainedError(code, explanation, { cause, location, entry });
}
