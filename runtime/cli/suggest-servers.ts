import { existsSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { messageOf } from "../base/thrown";
import { hasCode, troupeError } from "../contracts/errors/errors";
import { CONFIG_FILE } from "../contracts/names";
import { formatTarget, parseTarget } from "../contracts/target";
import { commandLine } from "../views/command-lines";
import { applicable } from "../views/notes";
import { serverLabel } from "../views/servers";

const MAX_SUGGESTIONS = 10;

/**
 * For the error of a deploy whose `target` is a folder, or that has neither a target nor a `troupe.json`: gives one that
 * names the servers that could be meant. Any other error is given back as it is.
 */
export async function withServerSuggestions(error: unknown, root: string, target?: string): Promise<unknown> {
  if (!hasCode(error, "FILE_NOT_FOUND")) return error;
  if (target === undefined) {
    const suggestion = hasConfig(root) ? undefined : await suggestServers(root);
    return suggestion ? troupeError("FILE_NOT_FOUND", `${messageOf(error)}\n${suggestion}`) : error;
  }
  const folder = parseTarget(target, root).file;
  if (!existsSync(folder) || !statSync(folder).isDirectory()) return error;
  const lines = applicable([
    `${folder} is a folder, but a target is written path/file.ts:Export.`,
    hasConfig(folder) && `To deploy its ${CONFIG_FILE}, run "troupe deploy" there with no target.`,
    (await suggestServers(folder)) ?? "Troupe finds no server there.",
  ]);
  return troupeError("FILE_NOT_FOUND", lines.join("\n"));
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
  return [`To deploy ${which} that Troupe has found:`, ...lines].join("\n");
}

function hasConfig(folder: string): boolean {
  return existsSync(join(folder, CONFIG_FILE));
}
