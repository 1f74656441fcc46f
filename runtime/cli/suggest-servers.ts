import { existsSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { troupeError } from "../contracts/errors/errors";
import { CONFIG_FILE } from "../contracts/names";
import { formatTarget, parseTarget } from "../contracts/target";
import { commandLine } from "../views/command-lines";
import { serverLabel } from "../views/servers";

const MAX_SUGGESTIONS = 10;

/** Refuses a deploy of a folder, or of a `troupe.json` that is not there, and names the servers that could be meant. */
export async function checkSomethingToDeploy(root: string, target: string | undefined): Promise<void> {
  if (target === undefined) {
    if (existsSync(join(root, CONFIG_FILE))) return;
    const advice = (await suggestServers(root)) ?? "Write one, or name a target to deploy.";
    throw troupeError("FILE_NOT_FOUND", `There is no ${CONFIG_FILE} in ${root}. ${advice}`);
  }
  const { file } = parseTarget(target, root);
  if (!existsSync(file) || !statSync(file).isDirectory()) return;
  const advice =
    (await suggestServers(file)) ?? "Troupe finds no server in it. A target is written path/file.ts:Export.";
  const config = existsSync(join(file, CONFIG_FILE))
    ? `\nFor its ${CONFIG_FILE}, run "troupe deploy" there with no target.`
    : "";
  throw troupeError("FILE_NOT_FOUND", `${file} is a folder, and a target is a file. ${advice}${config}`);
}

/** The command that deploys each server under `folder`, to be typed in the current folder. Nothing if there is none. */
export async function suggestServers(folder: string): Promise<string | undefined> {
  // The parser is large, so it is loaded only here.
  const { serversIn } = await import("../code/servers/project-servers");
  const servers = await serversIn(folder);
  if (servers.length === 0) return undefined;
  const lines = servers.slice(0, MAX_SUGGESTIONS).map((server) => {
    const target = formatTarget({ ...server.target, file: relative(process.cwd(), server.target.file) });
    return `  ${serverLabel(server)}: ${commandLine("deploy", target, "--route", "/")}`;
  });
  if (servers.length > lines.length) lines.push(`  and ${servers.length - lines.length} more`);
  const which = servers.length === 1 ? "the server" : "one of the servers";
  return [`To deploy ${which} that Troupe finds there:`, ...lines].join("\n");
}
