import * as vscode from "vscode";
import { unlessAborted } from "../../../runtime/base/unless-aborted";
import type { ActorInfo } from "../../../runtime/contracts/actors/status";
import { hasCode } from "../../../runtime/contracts/errors/errors";
import type { Actions } from "../../notifier";
import { rowAction } from "../../row-action";
import { actorRow } from "../../tree/actor-rows";
import type { CommandContext } from "../command-context";
import { cancellable } from "../prompts/progress";

const NEXT_STEPS = {
  Restart: "troupe.restartActor",
  Reload: "troupe.reloadActor",
  "Register Again": "troupe.registerActor",
} as const;

type NextStep = keyof typeof NEXT_STEPS;

/** Buttons for a notification, each of which runs a command on the actor. */
export function actorActions({ monitor }: CommandContext, actor: ActorInfo, ...steps: NextStep[]): Actions {
  const row = actorRow(actor);
  return Object.fromEntries(steps.map((step) => [step, rowAction(monitor, NEXT_STEPS[step], row)]));
}

/** Shows a command's failure, with the actor's own log and the next steps that fit. */
export function tellActorFailure(context: CommandContext, actor: ActorInfo, error: unknown, steps: NextStep[]): void {
  const { notifier, logs, monitor } = context;
  const isInItsLog = hasCode(error, "ACTOR_DIED", "ACTOR_UNAVAILABLE", "UNRESPONSIVE", "RELOAD_FAILED");
  const log: Actions = isInItsLog
    ? { "Show Log": () => logs.show(monitor.client, actor.id, actor.name ?? actor.id) }
    : {};
  notifier.failure(error, { ...log, ...actorActions(context, actor, ...steps) });
}

/** Waits for an actor's start, which has no time limit while the actor waits for resources. Cancel ends only the wait. */
export async function whileStarting<T>({ notifier }: CommandContext, title: string, start: Promise<T>): Promise<T> {
  try {
    return await cancellable(title, (signal) => unlessAborted(start, signal));
  } catch (error) {
    if (error instanceof vscode.CancellationError) {
      notifier.info(`${title} goes on in the background. To end it, kill the actor.`);
      start.catch((failure: unknown) => notifier.failure(failure));
    }
    throw error;
  }
}

/** Runs a task, and offers a restart if it fails because the actor is dead or stuck. */
export async function offeringRestart(
  context: CommandContext,
  actor: ActorInfo,
  task: () => Promise<void>,
): Promise<void> {
  try {
    await task();
  } catch (error) {
    if (!hasCode(error, "ACTOR_DIED", "UNRESPONSIVE")) throw error;
    tellActorFailure(context, actor, error, ["Restart"]);
  }
}
