import { existsSync, fstatSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import { CONFIG_FILE } from "../../contracts/names";
import { Workspace } from "../../sdk/tools/connection";
import { untilDeployed } from "../../sdk/tools/until-deployed";
import type { Context } from "../context";
import { loadServer } from "../load-server";
import { exitWhenReaderLeaves, Output, userFramesOf } from "../output";

interface TypedFlags {
  readonly config?: string;
  readonly host?: string;
  readonly port?: number;
  readonly log?: "text" | "json";
}

export function addServeCommand(program: Command, context: Context): void {
  program
    .command("serve")
    .description(`run ${CONFIG_FILE} in the foreground, for production, with all logs on standard output`)
    .option("--config <file>", `the file to read in place of ${CONFIG_FILE}. Its folder is the workspace`)
    .option("--host <address>", "the address to listen on, whatever the file says", address)
    .option("--port <number>", "the port to listen on, whatever the file says; 0 for any", port)
    .addOption(new Option("--log <format>", 'the format of the logs (default: "text")').choices(["text", "json"]))
    .action((flags: TypedFlags) => serve(context, flags, program.opts<{ workspace?: string }>().workspace));
}

async function serve(context: Context, { config, ...flags }: TypedFlags, workspace: string | undefined): Promise<void> {
  const configFile = config === undefined ? undefined : findConfig(config, workspace);
  if (configFile !== undefined) context.useWorkspace(dirname(configFile));
  const { client, output } = context;
  // The runtime outlives a reader of its logs.
  process.stdout.off("error", exitWhenReaderLeaves);
  const options = {
    ...flags,
    root: client.workspace.root,
    configFile: configFile && basename(configFile),
    log: flags.log ?? (output.isJson ? "json" : "text"),
  };
  await loadServer().serve(options, {
    converge: (untilTried) => converge(context, untilTried),
    close: () => context.close(),
    reportFailure,
  });
}

/** A path that was typed is relative to the current folder or, failing that, to `--workspace`. */
function findConfig(typed: string, workspace: string | undefined): string {
  const file = [resolve(typed), resolve(workspace ?? ".", typed)].find((path) => existsSync(path));
  if (file === undefined) {
    throw troupeError("FILE_NOT_FOUND", `There is no file ${resolve(typed)}. Check the path that --config gives.`);
  }
  if (workspace !== undefined && Workspace.at(workspace).root !== Workspace.at(dirname(file)).root) {
    const message = `The folder of --config is the workspace, and ${file} is not in ${workspace}. Leave out --workspace, or move the file.`;
    throw troupeError("USAGE", message);
  }
  return file;
}

async function converge({ client }: Context, untilTried: () => Promise<void>): Promise<string[]> {
  const applied = await client.control.request("config.apply", {});
  await untilDeployed(client, applied);
  await untilTried();
  // This fails if a version has crashed during its trial.
  const { applications, cautions } = await untilDeployed(client, applied);
  const addresses = applications.map(({ name, url }) => `"${name}" is running at ${url}`);
  return [...applied.notes, ...cautions, ...addresses];
}

/** The failure goes to standard error too, as that of any command does, unless that would show it twice. */
function reportFailure(error: unknown): string {
  const stdout = fstatSync(process.stdout.fd);
  const stderr = fstatSync(process.stderr.fd);
  const isOneStream = stdout.ino !== 0 && stdout.ino === stderr.ino && stdout.dev === stderr.dev;
  if (!isOneStream) new Output(false).failure(error);
  return [`error: ${messageOf(error)}`, ...userFramesOf(error)].join("\n");
}

function address(text: string): string {
  if (text !== "") return text;
  throw new InvalidArgumentError("Give an address, such as 0.0.0.0.");
}

function port(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a whole number from 0 to 65535.");
}
