import type { FoundExport } from "../../runtime/code/find-exports";
import type { ActorInfo } from "../../runtime/contracts/actors/status";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { DEFAULT_NAMESPACE, nameProblem } from "../../runtime/contracts/names";
import { parseTarget } from "../../runtime/contracts/target";
import * as byName from "../../runtime/sdk/tools/actors";
import { actorLabel } from "../../runtime/views/actors";
import { joinNotes } from "../../runtime/views/notes";
import { stateLabel } from "../../runtime/views/states";
import { type Row, targetOf } from "../tree/row";
import type { CommandContext, CommandHandler } from "./command-context";
import { describeTarget, type PickedExport, pickExport } from "./pick-export";
import { askArguments, askText, cancellable, choose, confirm, saveEdits, working } from "./prompts";

const MAX_STREAM_ITEMS = 1000;

export const registerActor: CommandHandler = async (context, row) => {
  const { monitor, sidebar } = context;
  const title = "Register Actor";
  const former = row?.subject.kind === "actor" ? row.subject.actor : undefined;
  const namespace = former?.namespace ?? DEFAULT_NAMESPACE;
  const rank = ({ kind }: FoundExport): number | undefined => (kind === "class" ? 0 : undefined);
  const picked = await pickExport(context, { title, wanted: "an exported class", rank }, targetOf(row, "actor"));
  const name = await askText({
    title,
    prompt: "The name to call the actor by",
    value: former?.name ?? picked.name.replace(/^[A-Z](?![A-Z])/, (initial) => initial.toLowerCase()),
    problemOf(text) {
      const isTaken = monitor.status?.actors.some(
        (actor) => actor.name === text && actor.namespace === namespace && actor.state !== "DEAD",
      );
      const problem = isTaken ? "belongs to a live actor. Kill that one, or choose another" : nameProblem(text);
      return problem && `The name ${problem}.`;
    },
  });
  const args = await askArguments(context, title, `new ${picked.name}`, picked.found?.parameters);
  const durable = former?.durable || (await askIfDurable(title, picked));
  await saveEdits();
  // `false` would override the class's own options, so the option is left out instead.
  await working(`Registering ${name}`, () =>
    byName.registerActor(monitor.client, picked.target, { name, namespace, args, durable: durable || undefined }),
  );
  await sidebar.reveal();
};

export const callActorMethod: CommandHandler = async (context, row) => {
  const { client } = context.monitor;
  const title = "Call Actor Method";
  const actor = await pickActor(context, row, title, isLive);
  const label = actorLabel(actor);
  if (actor.methods.length === 0) {
    const why = actor.state === "ALIVE" ? "has no methods" : "is still starting. Try again when it is alive";
    throw troupeError("METHOD_NOT_FOUND", `Actor "${label}" ${why}.`);
  }
  const key = actor.members
    ? await askText({ title, prompt: `The key of the member of ${label}`, problemOf: keyProblem })
    : undefined;

  // The actor says which methods it has. The source only adds their parameters, as they are written now.
  const { found } = await describeTarget(context, parseTarget(actor.target, client.workspace.root));
  const methods = actor.methods.map((name) => ({
    name,
    parameters: found?.methods.find((method) => method.name === name)?.parameters,
  }));
  const choices = methods.map((value) => ({
    label: value.name,
    description: value.parameters && `(${value.parameters.join(", ")})`,
    value,
  }));
  const { name, parameters } = await choose(title, `Pick a method of ${label}`, choices);
  const args = await askArguments(context, title, name, parameters);

  const call = `${label}${key ? `(${key})` : ""}.${name}`;
  const value = await cancellable(`Calling ${call}`, async (signal) => {
    const result = await byName.callActor(client, actor, { key, method: name, args, signal });
    return result.kind === "stream" ? collect(result.items, signal) : result.value;
  });
  context.notifier.value(call, value);
};

export const inspectActor: CommandHandler = async (context, row) => {
  const title = "Inspect Actor";
  const actor = await pickActor(context, row, title, () => true);
  if (actor.state !== "ALIVE") return context.inspector.show(actor, undefined, undefined);
  const key = await pickMember(context, actor, title, "The family itself");
  // Only a family's members have a state and a mailbox to inspect.
  const isInstance = !actor.members || key !== undefined;
  const inspection = isInstance
    ? await working("Inspecting", () => byName.inspectActor(context.monitor.client, actor, key))
    : undefined;
  await context.inspector.show(actor, key, inspection);
};

export const reloadActor: CommandHandler = async (context, row) => {
  const actor = await pickActor(context, row, "Reload Actor", isLive);
  const label = actorLabel(actor);
  if (!actor.durable) {
    await confirm(`Reload "${label}"?`, "It is not durable, so what it holds in memory is lost.", "Reload");
  }
  await saveEdits();
  await working(`Reloading ${label}`, () =>
    context.monitor.client.control.request("actors.reload", { actor: { id: actor.id } }),
  );
  context.notifier.info(`${label} runs the current code.`);
};

export const restartActor: CommandHandler = async (context, row) => {
  const actor = await pickActor(context, row, "Restart Actor", () => true);
  const label = actorLabel(actor);
  if (isLive(actor) && !actor.durable) {
    await confirm(`Restart "${label}"?`, "It is not durable, so what it holds in memory is lost.", "Restart");
  }
  const { isCutShort } = await working(`Restarting ${label}`, () =>
    context.monitor.client.control.request("actors.restart", { actor: { id: actor.id } }),
  );
  const loss = isCutShort ? " It did not stop in time, so its running calls or its onStop were cut short." : "";
  context.notifier.info(`${label} is running again.${loss}`);
};

export const resetActor: CommandHandler = async (context, row) => {
  const title = "Reset Actor State";
  const actor = await pickActor(context, row, title, (other) => isLive(other) || other.durable);
  const { client } = context.monitor;
  const isUp = actor.state === "ALIVE" && !actor.impairment;
  const key = isUp ? await pickMember(context, actor, title, "All members") : await askMember(actor, title);
  let whose = `"${actorLabel(actor)}"`;
  if (key) whose = `member "${key}" of ${whose}`;
  else if (actor.members) whose = `all members of ${whose}`;
  await confirm(`Discard the state of ${whose}?`, "This cannot be undone.", "Discard");
  await working("Resetting", async () => {
    if (key && actor.name !== null) await byName.resetMemberOf(client, actor.name, actor.namespace, key);
    else await client.control.request("actors.reset", { actor: { id: actor.id } });
  });
};

export const killActor: CommandHandler = async (context, row) => {
  const actor = await pickActor(context, row, "Kill Actor", () => true);
  const loss = actor.durable
    ? "Its stored state is kept for the next actor of this name."
    : "What it holds in memory is lost.";
  if (isLive(actor)) await confirm(`Kill actor "${actorLabel(actor)}"?`, `Its calls fail. ${loss}`, "Kill");
  await context.monitor.client.control.request("actors.kill", { actor: { id: actor.id }, noRestart: true });
};

function isLive({ state }: ActorInfo): boolean {
  return state !== "DEAD";
}

/** Asks only about a class that has a `state` property, since no other has anything to keep. */
async function askIfDurable(title: string, { found }: PickedExport): Promise<boolean> {
  if (!found?.hasState) return false;
  return choose(title, "Keep its state on disk?", [
    { label: "Durable", description: "its state survives crashes, reloads and restarts", value: true },
    { label: "In memory", description: "unless the class's own options say otherwise", value: false },
  ]);
}

/** The row's actor or, from the palette, the user's choice among the actors that fit. */
async function pickActor(
  { monitor }: CommandContext,
  row: Row | undefined,
  title: string,
  fits: (actor: ActorInfo) => boolean,
): Promise<ActorInfo> {
  if (row?.subject.kind === "actor") return row.subject.actor;
  const status = await monitor.client.control.request("status.get", {});
  const actors = status.actors.filter(fits);
  if (actors.length === 0) {
    throw troupeError("ACTOR_NOT_FOUND", 'There is no actor yet. Run "Troupe: Register Actor" first.');
  }
  const choices = actors.map((value) => ({
    label: actorLabel(value),
    description: joinNotes([stateLabel(value.state), value.target]),
    value,
  }));
  return choose(title, "Pick an actor", choices);
}

/** Asks for the key of a family's member. There is none for a single actor, or if the user picks the `whole` choice. */
async function pickMember(
  { monitor }: CommandContext,
  actor: ActorInfo,
  title: string,
  whole: string,
): Promise<string | undefined> {
  if (!actor.members) return undefined;
  const keys = await byName.memberKeys(monitor.client, actor);
  const members = keys.sort().map((key) => ({ label: key, value: key }));
  return choose<string | undefined>(title, "Pick a member", [
    ...members,
    { label: whole, description: actorLabel(actor), value: undefined },
  ]);
}

/** Like `pickMember`, for a family that cannot list its members now. */
async function askMember(actor: ActorInfo, title: string): Promise<string | undefined> {
  if (!actor.members) return undefined;
  const label = actorLabel(actor);
  const isOneMember = await choose(title, "Pick what to reset", [
    { label: "One member", description: "by its key", value: true },
    { label: "All members", description: label, value: false },
  ]);
  return isOneMember
    ? askText({ title, prompt: `The key of the member of ${label}`, problemOf: keyProblem })
    : undefined;
}

function keyProblem(text: string): string | undefined {
  return nameProblem(text) && "Give a key of 1 to 512 characters.";
}

/** A stream may be endless, so cancelling shows what has come until then. */
async function collect(stream: AsyncIterable<unknown>, signal: AbortSignal): Promise<unknown[]> {
  const items: unknown[] = [];
  try {
    for await (const item of stream) {
      items.push(item);
      if (items.length === MAX_STREAM_ITEMS) break;
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
  return items;
}
