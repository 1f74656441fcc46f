import { count, firstLine, shortened } from "../base/words";
import type { CrashInfo, Impairment } from "../contracts/condition";
import type { ApplicationInfo } from "../contracts/deployments/status";
import type { Explanation } from "../contracts/errors/errors";
import { causeOf } from "./cause";
import { applicable } from "./notes";
import { isTrouble, type ShownState } from "./states";

const MAX_CAUSE_LENGTH = 60;

/** The state under which a thing is shown, and why it has that state. */
export interface Condition extends Explanation {
  readonly state: ShownState;
}

/** An impairment takes the place of a state such as `ALIVE`, which would say that all is well or soon will be. */
export function conditionOf(
  state: ShownState,
  { impairment, message, summary }: Explanation & { readonly impairment: Impairment | null },
): Condition {
  if (!impairment || isTrouble(state)) return { state, message, summary };
  return { state: impairment.kind, message: impairment.message };
}

/** An application shares the impairment of any of its deployments. */
export function applicationCondition({ status, message, summary, deployments }: ApplicationInfo): Condition {
  const impairment = deployments.find((deployment) => deployment.impairment)?.impairment ?? null;
  return conditionOf(status, { impairment, message, summary });
}

/** What an actor, a batcher and a deployment have in common, in a few words each. */
export function conditionNotes(thing: CrashInfo & { readonly isOutdated?: boolean }): string[] {
  const { restarts, lastCrash, isOutdated } = thing;
  const cause = lastCrash && `: ${shortened(causeOf({ message: lastCrash }), MAX_CAUSE_LENGTH)}`;
  return applicable([isOutdated === true && "outdated code", restarts > 0 && count(restarts, "restart") + cause]);
}

/** The latest crash, with its time. Empty if there has been none. */
export function describeLastCrash({ lastCrash, lastCrashAtMs }: Omit<CrashInfo, "restarts">): string {
  if (!lastCrashAtMs) return lastCrash;
  // The cause may go on with the end of a log, which the time must not seem to be part of.
  const cause = firstLine(lastCrash);
  return `${cause} (${new Date(lastCrashAtMs).toLocaleString()})${lastCrash.slice(cause.length)}`;
}
