import { formatNumber } from "../../runtime/base/words";
import type { ActorInfo } from "../../runtime/contracts/actors/status";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { parseTarget } from "../../runtime/contracts/target";
import * as byName from "../../runtime/sdk/tools/actors";
import { actorLabel, describeReset, resetSubject } from "../../runtime/views/actors";
import { headlineOf } from "../../runtime/views/notes";
import { actorActions, offeringRestart } from "./actors/actor-outcome";
import { askKey, isLive, pickActor, pickMember } from "./actors/pick-actor";
import type { CommandContext, CommandHandler } from "./command-context";
import { choose, confirm } from "./prompts";
import { askArguments } from "./prompts/ask-arguments";
import { describeTarget } from "./prompts/pick-export";
import { cancellable, working } from "./prompts/progress";

export { inspectActor } from "./actors/inspect-actor";
export { registerActor } from "./actors/register-actor";
export { reloadActor, restartActor } from "./actors/restart-actor";

const MAX_STREAM_ITEMS = 1000;

export const callActorMethod: CommandHandler = async (context, row) => {
  const title = "Call Actor Method";
  const actor = await pickActor(context, row, { title, fits: isLive });
  await offeringRestart(context, actor, () => callMethod(context, actor, title));
};

export const resetActor: CommandHandler = async (context, row) => {
  const title = "Reset Actor State";
  const fits = (other: ActorInfo): boolean => isLive(other) || other.durable;
  const actor = await pickActor(context, row, { title, fits, fitsEnded: fits });
  const { client } = context.monitor;
  const isUp = actor.state === "ALIVE" && !actor.impairment;
  const key = isUp ? await pickMember(context, actor, title, "All members") : await askMember(actor, title);
  const whose = resetSubject(actorLabel(actor), { key, isFamily: actor.members !== null });
  const loss = actor.durable ? "The entries in storage and the alarms go with it. " : "";
  await confirm(`Discard the state of ${whose}?`, `${loss}This cannot be undone.`, "Discard");
  await offeringRestart(context, actor, async () => {
    const member = await working("Resetting", async () => {
      if (key && actor.name !== null) return byName.resetMemberOf(client, actor.name, actor.namespace, key);
      await client.control.request("actors.reset", { actor: { id: actor.id } });
      return undefined;
    });
    const actions = isLive(actor) ? {} : actorActions(context, actor, "Restart");
    context.notifier.info(describeReset(whose, member?.isMissing), actions);
  });
};

export const killActor: CommandHandler = async (context, row) => {
  const actor = await pickActor(context, row, { title: "Kill Actor" });
  const kind = actor.members ? "family" : "actor";
  const loss = actor.durable
    ? `Its stored state and entries are kept for the next ${kind} of this name.`
    : "What it holds in memory is lost.";
  const comeback =
    actor.members && actor.isDeclared ? " Its next call starts it again, as troupe.json declares it." : "";
  if (isLive(actor)) {
    await confirm(`Kill ${kind} "${actorLabel(actor)}"?`, `Its calls fail. ${loss}${comeback}`, "Kill");
  }
  await context.monitor.client.control.request("actors.kill", { actor: { id: actor.id }, noRestart: true });
};

async function callMethod(context: CommandContext, actor: ActorInfo, title: string): Promise<void> {
  const { client } = context.monitor;
  const label = actorLabel(actor);
  if (!isLive(actor)) throw troupeError("ACTOR_DIED", `Actor "${label}" is dead: ${headlineOf(actor)}`);
  if (actor.methods.length === 0) {
    const why = actor.state === "ALIVE" ? "has no methods" : "is still starting. Try again when it is alive";
    throw troupeError("METHOD_NOT_FOUND", `Actor "${label}" ${why}.`);
  }
  const key = actor.members ? await askKey(actor, title) : undefined;

  // The actor says which methods it has. The source only adds their parameters, as they are written now.
  const { found } = await describeTarget(context, parseTarget(actor.target, client.workspace.root));
  const methods = actor.methods.map((name) => ({
    name,
    parameters: found?.methods.find((method) => method.name === name)?.parameters,
  }));
  const choices = methods.map((value) => ({
    label: value.name,
    description: value.parameters && `(${value.parameters.texts.join(", ")})`,
    value,
  }));
  const { name, parameters } = await choose(title, `Pick a method of ${label}`, choices);
  const args = await askArguments(context, title, name, parameters);

  const call = `${label}${key ? `(${key})` : ""}.${name}`;
  await cancellable(`Calling ${call}`, async (signal) => {
    const result = await byName.callActor(client, actor, { key, method: name, args, signal });
    if (result.kind === "stream") await showStream(context, call, result.items, signal);
    else context.notifier.value(call, result.value);
  });
}

/** A stream may be endless or fail halfway, so what has come until then is shown, and is said to be only a part. */
async function showStream(
  { notifier }: CommandContext,
  call: string,
  stream: AsyncIterable<unknown>,
  signal: AbortSignal,
): Promise<void> {
  const items: unknown[] = [];
  try {
    for await (const item of stream) {
      if (items.length === MAX_STREAM_ITEMS) {
        return notifier.value(`${call}, stopped after ${formatNumber(MAX_STREAM_ITEMS)} items,`, items);
      }
      items.push(item);
    }
    notifier.value(call, items);
  } catch (error) {
    if (signal.aborted) return notifier.value(`${call}, until it was cancelled,`, items);
    if (items.length > 0) notifier.value(`${call}, until it failed,`, items);
    throw error;
  }
}

/** Like `pickMember`, for a family that cannot list its members now. */
async function askMember(actor: ActorInfo, title: string): Promise<string | undefined> {
  if (!actor.members) return undefined;
  const isOneMember = await choose(title, "Pick what to reset", [
    { label: "One member", description: "by its key", value: true },
    { label: "All members", description: actorLabel(actor), value: false },
  ]);
  return isOneMember ? askKey(actor, title) : undefined;
}
