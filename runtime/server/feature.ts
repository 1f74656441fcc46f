import type { Impairment } from "../contracts/condition";
import type { Config } from "../contracts/config";
import type { AppliedConfig, LogSource } from "../contracts/runtime";
import type { Status } from "../contracts/status";
import type { Handlers, Session } from "./control/session";
import type { RuntimeCrash } from "./run-record";
import type { Services } from "./services";
import type { StopDeadline } from "./stop-deadline";

/**
 * One kind of thing that the runtime manages, such as actors or jobs. The rest of the runtime reaches features only
 * through this interface and the list in `features.ts`. A feature leaves out the hooks that do not concern it.
 */
export interface Feature<Methods = object> {
  /** What each of the feature's control methods does. */
  readonly handlers: HandlersOf<Methods>;
  /** Runs once, just before the runtime publishes its address. `crash` is set if the previous runtime crashed. */
  begin?(crash: RuntimeCrash | undefined): void;
  /** The feature's sections of the status. */
  status?(): Partial<Status>;
  /** What keeps the whole feature from doing its work. The status shows it as the runtime's. */
  impairment?(): Impairment | undefined;
  /** Resolves when `status()` is worth showing. It must not take more than a few seconds, and must not reject. */
  statusReady?(): Promise<void>;
  /** The logs of whatever the feature has under this name. */
  logsOf?(name: string, namespace: string | undefined): LogSource[];
  /** The feature's part of all logs, where the runtime's folder of logs does not show them or cannot label them. */
  allLogs?(): LogSource[];
  /** Compiles and checks the feature's part of `troupe.json`, and changes nothing. */
  planConfig?(config: Config, session: Session): ConfigPlan | Promise<ConfigPlan>;
  /** The hashes of the bundles that must not be removed. */
  bundlesInUse?(): string[];
  /** Removes those of the feature's files that nothing needs any more. */
  tidy?(): Promise<void>;
  /** Whether work is under way that should keep the runtime up after the last editor window has gone. */
  isBusy?(): boolean;
  /** Hears, again and again, whether the runtime is to stay up. If not, it stops soon after no feature is busy. */
  setInUse?(isInUse: boolean): void;
  /** For `troupe serve`: resolves when what the feature has deployed has proved itself, or has failed. */
  untilTried?(): Promise<void>;
  /** For `troupe serve`: a sentence on each thing that is served although the file does not declare it. */
  describeUndeclared?(): string[];
  /** The first stage of a stop: finishes the work under way while the actors are still there, within limits of its own. */
  drain?(deadline: StopDeadline): Promise<void>;
  /** During `drain`: a sentence on what it still waits for. */
  describeDrain?(): string | undefined;
  /** The second stage of a stop, which runs while the supervisor stops the workers. */
  stop?(deadline: StopDeadline): Promise<void>;
  /** The last stage of a stop, when no work is under way any more. */
  close?(): Promise<void>;
}

/** Has `isOutdated` in the status follow the edits that have been made since it was last looked at. */
export function refreshOutdatedCode({ outdatedCode, changes }: Services, features: readonly Feature[]): void {
  const inUse = new Set(features.flatMap((feature) => feature.bundlesInUse?.() ?? []));
  if (outdatedCode.refresh(inUse)) changes.notify();
}

export type HandlersOf<Methods> = Pick<Handlers, keyof Methods & keyof Handlers>;

/** What one feature will do to match `troupe.json`. All features finish a step before any begins the next. */
export interface ConfigPlan {
  /** The names that the file declares, under the key of the file that holds them. */
  readonly declared: Partial<Omit<AppliedConfig, "notes">>;
  /** Acquires what may still be refused, such as a port. Gives a function that undoes this, in case `apply` does not succeed. */
  prepare?(): Promise<(() => Promise<void>) | undefined>;
  /** Creates and updates what the file declares. Returns a sentence for anything that it has replaced. */
  apply(): Promise<string[]>;
  /** Removes what the file no longer declares. Returns a sentence on each thing that it removed or had to keep. */
  prune?(): Promise<string[]>;
  /** Waits for what the other steps have set in motion, and returns sentences on it. Another deploy may run meanwhile. */
  awaitOutcome?(): Promise<string[]>;
}
