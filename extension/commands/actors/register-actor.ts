import { actorOptions, familyOptions } from "../../../runtime/contracts/actors/options";
import type { ActorInfo } from "../../../runtime/contracts/actors/status";
import { hasCode } from "../../../runtime/contracts/errors/errors";
import { CONFIG_FILE, DEFAULT_NAMESPACE, nameProblem } from "../../../runtime/contracts/names";
import * as byName from "../../../runtime/sdk/tools/actors";
import { actorLabel } from "../../../runtime/views/actors";
import { targetOf } from "../../tree/row";
import type { CommandContext, CommandHandler } from "../command-context";
import { askText, choose } from "../prompts";
import { askArguments } from "../prompts/ask-arguments";
import { MoreOptions } from "../prompts/more-options";
import { submitOrOfferRetry } from "../prompts/offer-retry";
import { actorFit, type PickedExport, pickExport } from "../prompts/pick-export";
import { tellActorFailure, whileStarting } from "./actor-outcome";
import { isLive, latestOf } from "./pick-actor";

const TITLE = "Register Actor";

type Options = byName.ActorSetup["options"];

/** A dead actor whose place the new one takes, with what it was created with. */
interface Former extends byName.ActorSetup {
  readonly actor: ActorInfo;
  /** Those of its options that More Options does not show, and that the successor gets all the same. */
  readonly unshown: Options;
}

interface Registration extends byName.ActorSetup {
  readonly target: string;
  readonly options: Options & { readonly name: string };
  readonly former: Former | undefined;
}

export const registerActor: CommandHandler = async (context, row) => {
  const rowActor = row?.subject.kind === "actor" ? latestOf(context.monitor, row.subject.actor) : undefined;
  const deadActor = rowActor && !isLive(rowActor) ? rowActor : undefined;
  const more: MoreOptions<Options> = deadActor?.members
    ? new MoreOptions<Options>(TITLE, familyOptions.omit("name"))
    : new MoreOptions<Options>(TITLE, actorOptions.omit("name", "lifetime"));
  const formerOfRow = deadActor && (await startFrom(context, deadActor, more));

  const query = { title: TITLE, wanted: "an exported class", fitOf: actorFit, more };
  const picked = await pickExport(context, query, deadActor?.target ?? targetOf(row));
  const name = await askName(context, deadActor?.name ?? suggestedName(picked), more);
  // The name and the namespace together say whose place the actor takes, and the remaining prompts depend on that.
  more.settle("namespace");
  const former = formerOfRow ?? (await startFromNamesake(context, name, more));
  const args = await askConstructorArguments(context, picked, former, more);
  // Only a class that has a `state` property has anything to keep.
  const isDurabilityOpen = picked.found?.hasState && !deadActor?.durable && !("durable" in more.edits);
  const durable = isDurabilityOpen ? await askIfDurable(former, more) : more.values.durable;

  await submitOrOfferRetry(context, TITLE, more, () => {
    const options = { ...former?.unshown, ...more.values, durable, ...more.edits, name };
    return registerAndTell(context, { target: picked.target, args, options, former });
  });
};

async function registerAndTell(context: CommandContext, registration: Registration): Promise<void> {
  const { name, namespace = DEFAULT_NAMESPACE } = registration.options;
  const holderBefore = await holderOf(context, name, namespace);
  try {
    const attempted = { kind: "actor", name, namespace, target: registration.target } as const;
    const registering = context.problems.track(context.monitor, attempted, () => register(context, registration));
    const actor = await whileStarting(context, `Registering ${name}`, registering);
    await context.sidebar.reveal();
    if (actor.id === holderBefore?.id) {
      context.notifier.info(`${actorLabel(actor)} was running already, and has been left as it is.`);
    } else if (registration.former) {
      context.notifier.info(await describeSuccessor(context, actor, registration.options));
    }
  } catch (error) {
    const failed = hasCode(error, "ACTOR_DIED", "UNRESPONSIVE") && (await holderOf(context, name, namespace));
    if (!failed) throw error;
    tellActorFailure(context, failed, error, isLive(failed) ? ["Reload"] : ["Restart", "Register Again"]);
  }
}

function register({ monitor }: CommandContext, { target, args, options, former }: Registration): Promise<ActorInfo> {
  const { client } = monitor;
  if (former) return byName.registerSuccessor(client, former.actor, target, { args, options });
  return byName.registerActor(client, target, { ...options, namespace: options.namespace ?? DEFAULT_NAMESPACE, args });
}

/** The actor with this name that the tree shows, alive or dead. */
async function holderOf({ monitor }: CommandContext, name: string, namespace: string): Promise<ActorInfo | undefined> {
  const { actors } = await monitor.client.control.request("status.get", {});
  return actors.findLast((actor) => actor.name === name && actor.namespace === namespace);
}

/** Nothing unless the name is a dead actor's. */
async function startFromNamesake(
  context: CommandContext,
  name: string,
  more: MoreOptions<Options>,
): Promise<Former | undefined> {
  const holder = await holderOf(context, name, namespaceOf(more));
  return holder && !isLive(holder) ? startFrom(context, holder, more) : undefined;
}

async function startFrom({ monitor }: CommandContext, actor: ActorInfo, more: MoreOptions<Options>): Promise<Former> {
  const setup = await byName.actorSetupOf(monitor.client, actor);
  const { namespace, ...rest } = setup.options;
  // The editor and the command line give the default namespace by themselves, so it is not shown as the user's choice.
  const isDefault = namespace === DEFAULT_NAMESPACE;
  more.startFrom(isDefault ? rest : setup.options);
  return { ...setup, actor, unshown: isDefault ? { namespace } : {} };
}

function namespaceOf(more: MoreOptions<Options>): string {
  return more.values.namespace ?? DEFAULT_NAMESPACE;
}

function suggestedName({ name }: PickedExport): string {
  return name.replace(/^[A-Z](?![A-Z])/, (initial) => initial.toLowerCase());
}

function askName({ monitor }: CommandContext, value: string, more: MoreOptions<Options>): Promise<string> {
  const problemOf = (text: string): string | undefined => {
    const isHeld = monitor.status?.actors.some(
      (actor) => actor.name === text && actor.namespace === namespaceOf(more) && isLive(actor),
    );
    const isTaken = isHeld && !more.values.getIfExists;
    const problem = isTaken
      ? "belongs to a live actor. Kill that one, or choose another"
      : nameProblem(text.trim() && text);
    return problem && `The name ${problem}.`;
  };
  return askText({ title: TITLE, prompt: "The name to call the actor by", value, problemOf, more });
}

async function askConstructorArguments(
  context: CommandContext,
  { name, found }: PickedExport,
  former: Former | undefined,
  more: MoreOptions<Options>,
): Promise<unknown[]> {
  // The only argument of a family's member is its key.
  if (former?.actor.members) return [];
  const current = former && { args: former.args, env: former.options.env };
  return askArguments(context, TITLE, `new ${name}`, found?.parameters, { more, current });
}

/** Gives the value of the option. A former actor's own choice comes first, and leaves the option as it was. */
async function askIfDurable(former: Former | undefined, more: MoreOptions<Options>): Promise<boolean | undefined> {
  const choices = [
    { label: "Durable", description: "its state survives crashes, reloads and restarts", value: true },
    { label: "In memory", description: "unless the class's own options say otherwise", value: false },
  ];
  if (former?.actor.durable === false) choices.reverse();
  const isDurable = await choose(TITLE, "Keep its state on disk?", choices, { more });
  if (isDurable === former?.actor.durable) return former.options.durable;
  // `false` would override the class's own options, so the option is left out instead.
  return isDurable || undefined;
}

/** Names the options without their values, which may be secrets. */
async function describeSuccessor({ monitor }: CommandContext, actor: ActorInfo, options: Options): Promise<string> {
  const set = Object.entries<unknown>({ ...options }).filter(
    ([key, value]) => value !== undefined && key !== "name" && key !== "namespace",
  );
  const kind = actor.members ? " as a family" : "";
  const having = set.length > 0 ? `, with its options: ${set.map(([key]) => key).join(", ")}` : "";
  const { isDeclaredDifferently } = await monitor.client.control.request("actors.edits", { id: actor.id });
  const caution = isDeclaredDifferently
    ? ` ${CONFIG_FILE} declares it differently, and its next deploy goes by that.`
    : "";
  return `${actorLabel(actor)} is registered again${kind}${having}.${caution}`;
}
