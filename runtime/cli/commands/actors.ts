import type { Command } from "commander";
import type { ActorInfo } from "../../contracts/actors/status";
import { troupeError } from "../../contracts/errors/errors";
import type { ActorOptions } from "../../contracts/options/types";
import { callActor, findActor, killMemberOf, registerActor, resetMemberOf } from "../../sdk/tools/actors";
import { describeReset, resetSubject } from "../../views/actors";
import {
  addResourceOptions,
  ARGUMENT_HELP,
  callArguments,
  CLUSTER_OPTION,
  CONSTRUCTOR_HELP,
  jsonArray,
  positiveInteger,
  restartLimit,
  TARGET_HELP,
} from "../arguments";
import type { Context } from "../context";
import type { Output } from "../output";
import { actorTable } from "../status-tables";
import { defineInspect } from "./inspect-actor";

const KEY_OPTION = ["--key <key>", "which member, for a family"] as const;

export function addActorCommands(program: Command, context: Context): void {
  const actor = program.command("actor").description("named actors: objects that live in other processes");
  const named = (name: string, description: string): Command =>
    actor.command(name).description(description).argument("<name>");
  const find = (name: string): Promise<ActorInfo> => findActor(context.client, name, context.namespace);
  const whileReplaced = <T>(name: string, command: Promise<T>): Promise<T> =>
    context.output.whileWaiting(command, `Still waiting for "${name}" to stop and to start again.`);
  /** For a command that has succeeded, even if the actor has died since. */
  const findIfAlive = (name: string): Promise<ActorInfo | undefined> => find(name).catch(() => undefined);
  /** Also for a command that has succeeded, and so this never fails. */
  const findEvenIfDead = async (name: string): Promise<ActorInfo | undefined> => {
    const { control } = context.client;
    const lists = await Promise.all([
      control.request("actors.listEnded", {}),
      control.request("status.get", {}).then(({ actors }) => actors),
    ]).catch(() => []);
    // Earlier holders of the name may be listed too.
    return lists.flat().findLast((other) => other.name === name && other.namespace === context.namespace);
  };
  const noteWarning = async (name: string): Promise<void> => {
    const info = await findIfAlive(name);
    if (info?.warning) context.output.note(info.warning);
  };

  addResourceOptions(actor.command("register"), "it")
    .option(...CLUSTER_OPTION)
    .description("create a named actor from a class, and wait until it is alive")
    .argument("<target>", TARGET_HELP)
    .requiredOption("--name <name>", "the name to call it by")
    .option("--args <json>", CONSTRUCTOR_HELP, jsonArray)
    .option("--durable", "keep its state property and its storage on disk")
    .option("--shared", "put it in one process with other shared actors")
    .option("--max-restarts <count>", "restarts after a crash; -1 for no limit", restartLimit)
    .option("--max-concurrency <count>", "calls in progress at once", positiveInteger)
    .option("--get-if-exists", "succeed if a live actor already has the name")
    .action(async (target: string, options: ActorOptions & { name: string; args?: unknown[] }) => {
      const { client, namespace, output } = context;
      const registering = registerActor(client, context.target(target), { ...options, namespace });
      const info = await output.whileWaiting(
        registering,
        `"${options.name}" is still starting, and goes on if you interrupt this.`,
        async () => (await find(options.name)).message,
      );
      if (info.warning) output.note(info.warning);
      output.result(info, `Registered actor "${options.name}". Its methods: ${info.methods.join(", ") || "none"}.`);
    });

  named("call", "call a method and print what it returns or streams")
    .argument("<method>")
    .argument("[arg...]", ARGUMENT_HELP)
    .option(...KEY_OPTION)
    .action(async (name: string, method: string, texts: string[], { key }: { key?: string }) => {
      const { client, output } = context;
      const args = callArguments(texts, (text) => output.note(text));
      const result = await callActor(client, await find(name), { key, method, args });
      if (result.kind === "stream") await printStream(result.items, output);
      else output.value(result.value);
    });

  actor
    .command("list")
    .description("list the live actors of the namespace")
    .option("--all-namespaces", "list those of every namespace")
    .action(async ({ allNamespaces }: { allNamespaces?: boolean }) => {
      const { actors } = await context.client.control.request("status.get", {});
      const listed = actors.filter(
        ({ state, namespace }) => state !== "DEAD" && (allNamespaces || namespace === context.namespace),
      );
      context.output.result(listed, actorTable(listed) || "There are no actors.");
    });

  const inspect = named("inspect", "show an actor's state, entries, mailbox, restarts and alarms, or why it died");
  defineInspect(inspect.option(...KEY_OPTION), context);

  named("reload", "move an actor or a family to the current code, keeping its name and durable state").action(
    async (name: string) => {
      await whileReplaced(name, context.troupe.actors.reload(name));
      await noteWarning(name);
      context.output.result({ name }, `Reloaded "${name}".`);
    },
  );

  named(
    "restart",
    "start a dead or stuck actor or family again, with the code, options and durable state it had",
  ).action(async (name: string) => {
    const { client, namespace, output } = context;
    const restarting = client.control.request("actors.restart", { actor: { name, namespace } });
    const { isCutShort } = await whileReplaced(name, restarting);
    if (isCutShort) output.note("It did not stop in time, so its running calls or its onStop were cut short.");
    const info = await findIfAlive(name);
    if (info?.isOutdated) output.note('It still runs code from before an edit. "troupe actor reload" moves it on.');
    output.result({ name }, `Restarted "${name}".`);
  });

  named("reset", "discard an actor's state, entries and alarms for good, whether or not it is alive")
    .option("--key <key>", "which member of a family; without this, all of them are reset")
    .action(async (name: string, { key }: { key?: string }) => {
      if (key === "") throw troupeError("USAGE", "--key is empty. Leave it out to reset a whole family.");
      if (key === undefined) await whileReplaced(name, context.troupe.actors.reset(name));
      const member = key ? await resetMemberOf(context.client, name, context.namespace, key) : undefined;
      await noteWarning(name);
      const whose = resetSubject(name, { key, isFamily: Boolean((await findEvenIfDead(name))?.members) });
      context.output.result({ name }, describeReset(whose, member?.isMissing));
    });

  named("kill", "end an actor at once and free its name; a durable one's state and entries are kept")
    .option("--key <key>", "which member of a family; without this, the whole family ends")
    .action(async (name: string, { key }: { key?: string }) => {
      if (key === "") throw troupeError("USAGE", "--key is empty. Leave it out to kill a whole family.");
      if (key !== undefined) {
        const { isMissing } = await killMemberOf(
          context.client,
          await findActor(context.client, name, context.namespace),
          key,
        );
        return context.output.result({ name }, describeMemberKill(name, key, isMissing));
      }
      await context.troupe.actors.kill(name);
      context.output.result({ name }, describeKill(name, await findEvenIfDead(name)));
    });
}

function describeMemberKill(name: string, key: string, isMissing: boolean | undefined): string {
  const member = `member "${key}" of "${name}"`;
  return isMissing
    ? `There is no ${member}, so nothing was killed.`
    : `Killed ${member}. Its next call makes it again.`;
}

function describeKill(name: string, killed: ActorInfo | undefined): string {
  if (!killed?.members) return `Killed actor "${name}".`;
  const ended = `Killed family "${name}", with all its members.`;
  if (!killed.isDeclared) return ended;
  return `${ended} It is out of the status until its next call starts it again. To end it for good, take it out of troupe.json and deploy.`;
}

/** Prints each item as it comes or, with `--json`, all of the items as one array at the end. */
async function printStream(stream: AsyncIterable<unknown>, output: Output): Promise<void> {
  const items: unknown[] = [];
  for await (const item of stream) {
    if (output.isJson) items.push(item);
    else output.value(item);
  }
  output.result(items, "");
}
