import type { Command } from "commander";
import type { StorageKey, StorageListOptions } from "../../contracts/actors/storage";
import { troupeError } from "../../contracts/errors/errors";
import type { Inspection } from "../../contracts/system-methods";
import { jsonOrText } from "../../contracts/values/json";
import { findActor, inspectActor, memberKeys } from "../../sdk/tools/actors";
import { actorCommand } from "../../views/command-lines";
import { describePage, entryLine, keyText, parsePrefix } from "../../views/entries";
import { ARGUMENT_HELP, positiveInteger } from "../arguments";
import type { Context } from "../context";
import { paint } from "../output";
import { actorDetails } from "../status-tables";

type InspectFlags = StorageListOptions & { readonly key?: string };

/** Completes `actor inspect`, which has its name and `--key` already. */
export function defineInspect(command: Command, context: Context): void {
  // The actor's worker checks the keys, as it does those that the SDK sends.
  const parseKey = (text: string): StorageKey => jsonOrText(text) as StorageKey;
  command
    .optionsGroup("Entries of its storage:")
    .option("--prefix <prefix>", `only keys that begin with this, as user: or '["message"]'`, parsePrefix)
    .option("--start <key>", `the lowest key; ${ARGUMENT_HELP}`, parseKey)
    .option("--end <key>", "only keys below this one", parseKey)
    .option("--reverse", "begin with the highest key")
    .option("--limit <count>", "entries on a page (default: 20)", positiveInteger)
    .action((name: string, flags: InspectFlags) => inspect(context, name, flags));
}

async function inspect(context: Context, name: string, { key, ...page }: InspectFlags): Promise<void> {
  const { client, troupe, namespace, output } = context;
  // Unlike `findActor`, the status also has the actors that are dead.
  const { actors } = await troupe.status();
  const listed = actors.find((other) => other.name === name && other.namespace === namespace);
  const info = listed ?? (await findActor(client, name, namespace));
  const isAlive = info.state === "ALIVE";
  const asksForEntries = Object.keys(page).length > 0;
  if (asksForEntries && !isAlive) {
    const message = `The entries of "${name}" can be read only while it is alive. ${actorCommand("inspect", name, namespace)} says why it is not.`;
    throw troupeError(info.state === "DEAD" ? "ACTOR_DIED" : "ACTOR_UNAVAILABLE", message);
  }
  const keys = isAlive && info.members && !key && !asksForEntries ? await memberKeys(client, info) : undefined;
  const inspection = isAlive && !keys ? await inspectActor(client, info, key, page) : undefined;

  const lines = [actorDetails(info, inspection, keys), ...entryLines(inspection, page)];
  if (inspection?.nextPage) {
    const command = actorCommand("inspect", name, namespace, flagsFor({ ...inspection.nextPage, ...(key && { key }) }));
    lines.push(`${paint("bold", "Next page:")} ${command}`);
  }
  output.result({ actor: info, keys, ...inspection }, lines.join("\n"));
}

function entryLines(inspection: Inspection | undefined, page: StorageListOptions): string[] {
  if (!inspection?.entries) return [];
  const { entries, nextPage } = inspection;
  const heading = `${paint("bold", "Entries:")} ${describePage(entries.length, page, nextPage !== undefined)}`;
  return [heading, ...entries.map((entry) => `  ${entryLine(entry)}`)];
}

function flagsFor({ key, prefix, start, end, reverse, limit }: InspectFlags): string[] {
  const flags = [
    key !== undefined && ["--key", key],
    prefix !== undefined && ["--prefix", keyText(prefix)],
    start !== undefined && ["--start", keyText(start)],
    end !== undefined && ["--end", keyText(end)],
    reverse === true && ["--reverse"],
    limit !== undefined && ["--limit", String(limit)],
  ];
  return flags.flatMap((flag) => flag || []);
}
