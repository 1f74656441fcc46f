import { troupeError } from "../../runtime/protocol/errors";
import { nameProblem } from "../../runtime/protocol/names";
import type { ActorInfo } from "../../runtime/protocol/status";
import { parseTarget } from "../../runtime/protocol/target";
import { registerActor as register } from "../../runtime/sdk/actors/actors";
import { invoke } from "../../runtime/sdk/calls/call";
import type { Row } from "../tree/rows";
import { describeTarget, pickExport } from "./pick-export";
import { askArguments, askText, choose, confirm, saveEdits, working } from "./prompts";
import type { CommandHandler, Tools } from "./tools";

export const registerActor: CommandHandler = async (tools, row) => {
  const { monitor, sidebar } = tools;
  const title = "Register Actor";
  const former = row?.subject.kind === "actor" ? row.subject.actor : undefined;
  const query = {
    title,
    wanted: "an exported class",
    rank: ({ kind }: { kind: string }) => (kind === "class" ? 0 : undefined),
  };
  const picked = await pickExport(tools, query, former?.target);
  const name = await askText({
    title,
    prompt: "The name to call the actor by",
    value: former?.name ?? picked.name.replace(/^[A-Z](?![A-Z])/, (initial) => initial.toLowerCase()),
    problemOf(text) {
      const isTaken = monitor.status?.actors.some((actor) => actor.name === text && actor.state !== "DEAD");
      const problem = isTaken ? "belongs to a live actor. Kill that one, or choose another" : nameProblem(text);
      return problem && `The name ${problem}.`;
    },
  });
  const args = await askArguments(title, `new ${picked.name}`, picked.found?.parameters);
  await saveEdits();
  await working(`Registering ${name}`, () => register(monitor.client, picked.target, { name, args }));
  await sidebar.reveal();
};

export const callActorMethod: CommandHandler = async (tools, row) => {
  const { client } = tools.monitor;
  const title = "Call Actor Method";
  const actor = await pickActor(tools, row, title, ({ state }) => state !== "DEAD");
  const label = actor.name ?? actor.id;
  if (actor.methods.length === 0) {
    const why = actor.state === "ALIVE" ? "has no methods" : "is still starting. Try again when it is alive";
    throw troupeError("METHOD_NOT_FOUND", `Actor "${label}" ${why}.`);
  }
  // The actor says which methods it has. The source only adds their parameters, as they are written now.
  const { found } = await describeTarget(tools, parseTarget(actor.target, client.workspace.root));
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
  const args = await askArguments(title, name, parameters);
  const call = `${label}.${name}`;
  tools.notifier.value(call, await working(`Calling ${call}`, () => invoke(client.linkTo(actor.id), name, args)));
};

export const killActor: CommandHandler = async (tools, row) => {
  const { id, name, state } = await pickActor(tools, row, "Kill Actor", () => true);
  if (state !== "DEAD")
    await confirm(`Kill actor "${name ?? id}"?`, "Its calls fail, and what it holds in memory is lost.", "Kill");
  await tools.monitor.client.control.request("actors.kill", { id });
};

async function pickActor(
  { monitor }: Tools,
  row: Row | undefined,
  title: string,
  fits: (actor: ActorInfo) => boolean,
): Promise<ActorInfo> {
  if (row?.subject.kind === "actor") return row.subject.actor;
  const actors = (await monitor.client.control.request("status.get", {})).actors.filter(fits);
  if (actors.length === 0)
    throw troupeError("ACTOR_NOT_FOUND", 'There is no actor yet. Run "Troupe: Register Actor" first.');
  const choices = actors.map((value) => ({
    label: value.name ?? value.id,
    description: `${value.state.toLowerCase()} · ${value.target}`,
    value,
  }));
  return choose(title, "Pick an actor", choices);
}
