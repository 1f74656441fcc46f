import { messageOf } from "../base/thrown";
import { readConfig } from "../code/config-file";
import { hasCode, troupeError } from "../contracts/errors/errors";
import { CONFIG_FILE } from "../contracts/names";
import type { AppliedConfig } from "../contracts/runtime";
import type { Session } from "./control/session";
import type { ConfigPlan, Feature } from "./feature";

/**
 * Converges on `troupe.json`. The whole file is compiled, loaded and checked before any of it is applied, and nothing is
 * removed that the file did not declare earlier.
 */
export async function applyConfig(
  features: readonly Feature[],
  root: string,
  session: Session,
): Promise<AppliedConfig> {
  const config = readConfig(root);
  if (!config) {
    throw troupeError(
      "FILE_NOT_FOUND",
      `There is no ${CONFIG_FILE} in ${root}. Write one, or name a target to deploy.`,
    );
  }

  const plans: ConfigPlan[] = [];
  for (const feature of features) {
    if (feature.planConfig) plans.push(await feature.planConfig(config, session));
  }
  // Compiling takes a while. Past this point the whole file is applied, whether or not its caller still waits.
  session.signal.throwIfAborted();
  for (const plan of plans) await plan.prepare?.();

  const declared = Object.fromEntries(plans.flatMap((plan) => Object.entries(plan.declared)));
  const notes: string[] = [];
  // The applications are stored in one write, but each actor and batcher in a write of its own.
  let mayBePartial = Object.keys({ ...config.actors, ...config.batchers }).length > 0;
  try {
    for (const plan of plans.toReversed()) notes.push(...(await plan.apply()));
    mayBePartial = true;
    for (const plan of plans.toReversed()) {
      if (plan.prune) notes.push(...(await plan.prune()));
    }
  } catch (error) {
    throw mayBePartial && hasCode(error, "STORAGE_FAILED") ? partlyApplied(error) : error;
  }
  return { ...declared, notes } as AppliedConfig;
}

/** The store's own error says that nothing was changed, which holds only for the write that it refused. */
function partlyApplied(refusal: unknown): Error {
  const cause = (refusal instanceof Error ? refusal.cause : undefined) ?? refusal;
  const advice = "Check the disk, and deploy again to apply the rest.";
  const message = `Troupe could not save its state: ${messageOf(cause)}. Part of ${CONFIG_FILE} may have been applied. ${advice}`;
  return troupeError("STORAGE_FAILED", message, { cause });
}
