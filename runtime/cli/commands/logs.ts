import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { troupeError } from "../../contracts/errors/errors";
import { LogFollower } from "../../sdk/tools/log-follower";
import type { Context } from "../context";

const FOLLOW_MS = 200;

export function addLogsCommand(program: Command, context: Context): void {
  program
    .command("logs")
    .description("print a log")
    .argument(
      "<name>",
      'an actor, application, deployment, replica tag, batcher, pipeline id or job id, or "pool" or "runtime"',
    )
    .option("--follow", "go on printing as it grows")
    .action(async (name: string, { follow }: { follow?: boolean }) => {
      const { client, output, namespace } = context;
      if (follow && output.isJson) {
        throw troupeError("USAGE", "--follow never ends, so it cannot give one JSON value. Leave out --json.");
      }
      const follower = new LogFollower();
      follower.include(await client.control.request("logs.find", { name, namespace }));
      if (!follow) {
        const text = follower.read({ final: true });
        return output.result({ name, text }, text.replace(/\n$/, ""));
      }
      do {
        process.stdout.write(follower.read());
        await sleep(FOLLOW_MS);
      } while (await follower.refresh(client.control, { name, namespace }));
      process.stdout.write(follower.read({ final: true }));
    });
}
