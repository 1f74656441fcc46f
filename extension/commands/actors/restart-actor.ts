import * as vscode from "vscode";
import type { ActorInfo } from "../../../runtime/contracts/actors/status";
import type { Result } from "../../../runtime/contracts/control";
import { hasCode } from "../../../runtime/contracts/errors/errors";
import { CONFIG_FILE } from "../../../runtime/contracts/names";
import { actorLabel } from "../../../runtime/views/actors";
import { rowId } from "../../../runtime/views/row-ids";
import type { CommandContext, CommandHandler } from "../command-context";
import { configUriOf } from "../deployments/deploy-config";
import { choose, confirm, dismissed } from "../prompts";
import { askWhichCode } from "../prompts/ask-which-code";
import { saveEdits } from "../prompts/save-edits";
import { actorActions, tellActorFailure, whileStarting } from "./actor-outcome";
import { isLive, pickActor } from "./pick-actor";

const MEMORY_LOSS = "It is not durable, so what it holds in memory is lost.";

export const restartActor: CommandHandler = async (context, row) => {
  const title = "Restart Actor";
  const actor = await pickActor(context, row, { title, fitsEnded: () => true });
  if (isLive(actor) && !actor.durable) await confirm(`Restart "${actorLabel(actor)}"?`, MEMORY_LOSS, "Restart");
  await saveEdits();
  context.failures.markRowSeen(context.monitor, rowId.actor(actor.id));
  const edits = await context.monitor.client.control.request("actors.edits", { id: actor.id });
  if (!isLive(actor) && edits.isDeclaredDifferently) await offerDeclaration(context, title);
  // The edit may well be what mends an actor that is in trouble. One that works is only told about afterwards.
  const isInTrouble = !isLive(actor) || actor.impairment !== null;
  const hasChoice = edits.isCodeEdited && isInTrouble;
  const code = hasChoice ? await askWhichCode(title, { event: "failed", first: "current" }) : "frozen";
  if (code === "current") await reload(context, actor);
  else await restart(context, actor, edits.isCodeEdited);
};

/** A dead actor starts again, on the current code. */
export const reloadActor: CommandHandler = async (context, row) => {
  const title = "Reload Actor";
  const actor = await pickActor(context, row, { title });
  if (isLive(actor) && !actor.durable) await confirm(`Reload "${actorLabel(actor)}"?`, MEMORY_LOSS, "Reload");
  await saveEdits();
  if (!isLive(actor)) {
    const edits = await context.monitor.client.control.request("actors.edits", { id: actor.id });
    if (edits.isDeclaredDifferently) await offerDeclaration(context, title);
  }
  await reload(context, actor);
};

async function restart(context: CommandContext, actor: ActorInfo, isCodeEdited: boolean): Promise<void> {
  const label = actorLabel(actor);
  const request = (): Promise<Result<"actors.restart">> =>
    context.monitor.client.control.request("actors.restart", { actor: { id: actor.id } });
  // A live actor restarts on its old code, which settles nothing about code that was refused.
  const restarting = isLive(actor) ? request() : tracked(context, actor, request);
  try {
    const { isCutShort } = await whileStarting(context, `Restarting ${label}`, restarting);
    const loss = isCutShort ? " It did not stop in time, so its running calls or its onStop were cut short." : "";
    const oldCode = isCodeEdited ? " It still runs code from before an edit." : "";
    const actions = isCodeEdited ? actorActions(context, actor, "Reload") : {};
    context.notifier.info(`${label} is running again.${loss}${oldCode}`, actions);
  } catch (error) {
    tellStartFailure(context, actor, error, isCodeEdited);
  }
}

async function reload(context: CommandContext, actor: ActorInfo): Promise<void> {
  const { control } = context.monitor.client;
  const label = actorLabel(actor);
  const reloading = tracked(context, actor, () => control.request("actors.reload", { actor: { id: actor.id } }));
  try {
    await whileStarting(context, `Reloading ${label}`, reloading);
    context.notifier.info(
      isLive(actor) ? `${label} runs the current code.` : `${label} is running again, on the current code.`,
    );
  } catch (error) {
    tellStartFailure(context, actor, error, false);
  }
}

function tracked<T>(
  { problems, monitor }: CommandContext,
  { name, namespace }: ActorInfo,
  start: () => Promise<T>,
): Promise<T> {
  return name === null ? start() : problems.track(monitor, { kind: "actor", name, namespace }, start);
}

/** The user mends the code and reloads or, if the current code has died too, may have to change its arguments. */
function tellStartFailure(context: CommandContext, actor: ActorInfo, error: unknown, wasOldCode: boolean): void {
  const hasCurrentCodeDied = !wasOldCode && hasCode(error, "ACTOR_DIED");
  if (hasCurrentCodeDied) return tellActorFailure(context, actor, error, ["Register Again"]);
  const needsOtherCode = wasOldCode || hasCode(error, "COMPILE_FAILED", "LOAD_FAILED", "RELOAD_FAILED", "UNRESPONSIVE");
  tellActorFailure(context, actor, error, needsOtherCode ? ["Reload"] : []);
}

/** Returns only if the user wants the actor as it was. Otherwise the deploy starts it, and tells what came of that. */
async function offerDeclaration({ monitor }: CommandContext, title: string): Promise<void> {
  const wantsDeclaration = await choose(title, `${CONFIG_FILE} now declares it differently. How is it to start?`, [
    { label: `As ${CONFIG_FILE} declares it`, description: "deploys the whole file", value: true },
    { label: "As it was", description: "with the arguments and options that it had", value: false },
  ]);
  if (!wantsDeclaration) return;
  await vscode.commands.executeCommand("troupe.deployConfig", configUriOf(monitor));
  dismissed();
}
