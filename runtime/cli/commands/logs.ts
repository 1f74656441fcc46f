import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { LogFollower, type LogLine } from "../../sdk/tools/log-follower";
import type { Context } from "../context";

const FOLLOW_MS = 200;

interface LogsFlags {
  readonly follow?: boolean;
  readonly raw?: boolean;
}

export function addLogsCommand(program: Command, context: Context): void {
  program
    .command("logs")
    .description("print a log, or all of them")
    .argument(
      "[name]",
      'an actor, application, deployment, replica tag, batcher, pipeline id or job id, or "pool" or "runtime". Without one, everything',
    )
    .option("--follow", "go on printing as it grows; with --json, one value a line")
    .option("--raw", "print the lines as they were written, without their labels")
    .action((name: string | undefined, flags: LogsFlags) => printLogs(context, name, flags));
}

async function printLogs(context: Context, name: string | undefined, { follow, raw }: LogsFlags): Promise<void> {
  const { client, output, namespace } = context;
  const query = { name, namespace };
  const follower = new LogFollower();
  follower.include(await client.control.request("logs.find", query));
  if (!follow) {
    const text = follower.read({ final: true, raw });
    return output.result({ name: name ?? null, text }, text.replace(/\n$/, ""));
  }

  const toJsonLine = ({ label, text }: LogLine): string =>
    `${JSON.stringify(raw ? { text } : { source: label || name, text })}\n`;
  const print = (final: boolean): void => {
    const { isJson } = output;
    process.stdout.write(
      isJson ? follower.readLines({ final }).map(toJsonLine).join("") : follower.read({ final, raw }),
    );
  };
  do {
    print(false);
    await sleep(FOLLOW_MS);
  } while (await follower.refresh(client.control, query));
  print(true);
}
