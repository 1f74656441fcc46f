import type { Command } from "commander";
import { registerActor } from "../../sdk/actors/actors";
import { invoke } from "../../sdk/calls/call";
import { ARGUMENT_HELP, callArguments, CONSTRUCTOR_HELP, jsonArray, TARGET_HELP } from "../arguments";
import type { Context } from "../context";
import { actorTable } from "../tables";

export function addActorCommands(program: Command, context: Context): void {
  const actor = program.command("actor").description("named actors: objects that live in processes of their own");

  actor
    .command("register")
    .description("create a named actor from a class, and wait until it is alive")
    .argument("<target>", TARGET_HELP)
    .requiredOption("--name <name>", "the name to call it by")
    .option("--args <json>", CONSTRUCTOR_HELP, jsonArray)
    .action(async (target: string, options: { name: string; args?: unknown[] }) => {
      const info = await registerActor(context.client, context.target(target), options);
      context.output.result(
        info,
        `Registered actor "${options.name}". Its methods: ${info.methods.join(", ") || "none"}.`,
      );
    });

  actor
    .command("call")
    .description("call a method and print what it returns")
    .argument("<name>")
    .argument("<method>")
    .argument("[arg...]", ARGUMENT_HELP)
    .action(async (name: string, method: string, texts: string[]) => {
      const { client, output } = context;
      const args = callArguments(texts, (text) => output.note(text));
      const { id } = await client.control.request("actors.get", { name });
      output.value(await invoke(client.linkTo(id), method, args));
    });

  actor
    .command("list")
    .description("list the live actors")
    .action(async () => {
      const actors = (await context.troupe.status()).actors.filter(({ state }) => state !== "DEAD");
      context.output.result(actors, actorTable(actors) || "There are no actors.");
    });

  actor
    .command("kill")
    .description("end an actor at once, and free its name")
    .argument("<name>")
    .action(async (name: string) => {
      await context.troupe.actors.kill(name);
      context.output.result({ name }, `Killed actor "${name}".`);
    });
}
