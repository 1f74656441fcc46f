import type { ActorInfo } from "../../../runtime/contracts/actors/status";
import { troupeError } from "../../../runtime/contracts/errors/errors";
import { nameProblem } from "../../../runtime/contracts/names";
import { memberKeys } from "../../../runtime/sdk/tools/actors";
import { actorLabel } from "../../../runtime/views/actors";
import { joinNotes } from "../../../runtime/views/notes";
import { stateLabel } from "../../../runtime/views/states";
import type { RuntimeMonitor } from "../../runtime-monitor";
import type { Row } from "../../tree/row";
import type { CommandContext } from "../command-context";
import { askText, type Choice, choose } from "../prompts";

interface ActorQuery {
  readonly title: string;
  /** Which of the actors that the tree shows are offered. The default is all of them. */
  readonly fits?: (actor: ActorInfo) => boolean;
  /** Which of the actors that were killed, or ended themselves, are offered too. The default is none. */
  readonly fitsEnded?: (actor: ActorInfo) => boolean;
}

export function isLive({ state }: ActorInfo): boolean {
  return state !== "DEAD";
}

/** By the time a notification's button is pressed, its actor may have died, or given way to another of its name. */
export function latestOf({ status }: RuntimeMonitor, actor: ActorInfo): ActorInfo {
  const { id, name, namespace } = actor;
  const actors = status?.actors ?? [];
  const hasItsName = (other: ActorInfo): boolean =>
    name !== null && other.name === name && other.namespace === namespace;
  return actors.find((other) => other.id === id) ?? actors.find(hasItsName) ?? actor;
}

/** The row's actor as it is now or, from the palette, the user's choice among the actors that fit. */
export async function pickActor(
  { monitor }: CommandContext,
  row: Row | undefined,
  { title, fits = () => true, fitsEnded }: ActorQuery,
): Promise<ActorInfo> {
  const { control } = monitor.client;
  if (row?.subject.kind === "actor") return latestOf(monitor, row.subject.actor);
  const { actors } = await control.request("status.get", {});
  const ended = fitsEnded ? (await control.request("actors.listEnded", {})).filter(fitsEnded) : [];
  const choiceOf = (value: ActorInfo, state: string): Choice<ActorInfo> => ({
    label: actorLabel(value),
    description: joinNotes([state, value.target]),
    value,
  });
  const choices = [
    ...actors.filter(fits).map((actor) => choiceOf(actor, stateLabel(actor.state))),
    ...ended.map((actor) => choiceOf(actor, "ended")),
  ];
  if (choices.length > 0) return choose(title, "Pick an actor", choices);
  const message =
    actors.length === 0
      ? 'There is no actor yet. Run "Troupe: Register Actor" first.'
      : 'No actor is alive. Run "Troupe: Restart Actor" first.';
  throw troupeError("ACTOR_NOT_FOUND", message);
}

/** Asks for the key of a family's member. There is none for a single actor, or if the user picks the `whole` choice. */
export async function pickMember(
  { monitor }: CommandContext,
  actor: ActorInfo,
  title: string,
  whole: string,
): Promise<string | undefined> {
  if (!actor.members) return undefined;
  const keys = await memberKeys(monitor.client, actor);
  const answer = await choose<() => Promise<string> | string | undefined>(title, "Pick a member", [
    ...keys.sort().map((key) => ({ label: key, value: () => key })),
    { label: whole, description: actorLabel(actor), value: () => undefined },
    { label: "Another member…", description: "by its key", value: () => askKey(actor, title) },
  ]);
  return answer();
}

export function askKey(family: ActorInfo, title: string): Promise<string> {
  return askText({
    title,
    prompt: `The key of the member of ${actorLabel(family)}`,
    problemOf: (text) => nameProblem(text) && "Give a key of 1 to 512 characters.",
  });
}
