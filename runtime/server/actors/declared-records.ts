// How the entries of `troupe.json` under "actors" and "families" become records, and how they compare with stored ones.
import { join, resolve } from "node:path";
import { randomId } from "../../base/ids";
import { readConfigSection } from "../../code/config-file";
import { actorOrFamilyOptions } from "../../contracts/actors/options";
import type { Config } from "../../contracts/config";
import { type ConfigEntry, SECTIONS } from "../../contracts/config-entry";
import { troupeError } from "../../contracts/errors/errors";
import { DEFAULT_NAMESPACE } from "../../contracts/names";
import type { TargetRef } from "../../contracts/target";
import { sameJson } from "../../contracts/values/json";
import { FrozenSources } from "../../storage/frozen-sources";
import { BUNDLE_FILE } from "../../storage/workspace";
import { admit } from "../admit";
import { entryError, forEntry } from "../config-entries";
import { declaredCode, isDeclared } from "../declarations";
import type { Services } from "../services";
import type { ActorRecord } from "../store/records";
import { unresolvedOf } from "../unresolved";
import { checkRecord } from "./check-record";
import { nameKey, type QualifiedName } from "./directory";

type Declaration = NonNullable<Config["actors"]>[string];

/** The record that a declared actor or family gets if its name is free. */
export type DeclaredRecord = ActorRecord & QualifiedName;

/** Compiles and checks each declared actor and family, and changes nothing. */
export async function declaredRecords(
  config: Config,
  services: Services,
  signal: AbortSignal,
): Promise<DeclaredRecord[]> {
  const { root } = services.workspace;
  const records = new Map<string, DeclaredRecord>();
  for (const kind of ["actor", "family"] as const) {
    const section = SECTIONS[kind];
    for (const [name, declaration] of Object.entries<Declaration>(config[section] ?? {})) {
      const entry = { kind, name, namespace: declaration.namespace };
      const record = await forEntry(root, entry, () => recordOf(entry, declaration, services, signal));
      if (records.has(nameKey(record))) throw entryError(root, entry, declaredTwice(name));
      records.set(nameKey(record), { ...record, unresolved: unresolvedOf(config.written[section]?.[name]) });
    }
  }
  return [...records.values()];
}

export function entryOf(record: DeclaredRecord): ConfigEntry {
  return { kind: kindOf(record), name: record.name, namespace: record.namespace };
}

export function kindOf({ isFamily }: ActorRecord): "actor" | "family" {
  return isFamily ? "family" : "actor";
}

/** Whether the file, as it is now, declares this actor or family with another target, other arguments or other options. */
export function differsFromFile(record: ActorRecord, { store, workspace: { root } }: Services): boolean {
  const { id, name, code, args, given } = record;
  if (name === undefined || !isDeclared(store, id)) return false;
  const target = { file: resolve(root, code.file), exportName: code.exportName };
  try {
    const declaration = readConfigSection(root, SECTIONS[kindOf(record)])?.[name];
    return declaration !== undefined && !sameJson(read(name, declaration, root), { target, args, given });
  } catch {
    // The file was sound when it was last applied, so it has been edited. A deploy says what is wrong with it.
    return true;
  }
}

export function declaredSources({ store, workspace }: Services): string[] {
  const declared = store.all("actors").filter(({ id }) => isDeclared(store, id));
  return declared.flatMap(({ code }) => {
    const { files } = new FrozenSources(join(workspace.bundleFolder(code.bundle), BUNDLE_FILE));
    return [resolve(workspace.root, code.file), ...files];
  });
}

async function recordOf(
  { kind, name }: ConfigEntry,
  declaration: Declaration,
  services: Services,
  signal: AbortSignal,
): Promise<DeclaredRecord> {
  const { target, args, given } = read(name, declaration, services.workspace.root);
  const { code, description, options } = await admit(services, target, actorOrFamilyOptions.schema, given, signal);
  const namespace = options.namespace ?? DEFAULT_NAMESPACE;
  const isFamily = kind === "family";
  const record = { id: randomId(), name, namespace, isFamily, isDetached: true, code, args, options, given };
  checkRecord(record, description);
  return record;
}

function read(
  name: string,
  { target, args, ...options }: Declaration,
  root: string,
): Pick<ActorRecord, "args" | "given"> & { target: TargetRef } {
  const given = actorOrFamilyOptions.checkReceived({ ...options, name }, "actor options");
  return { ...declaredCode(root, target, args), given };
}

function declaredTwice(name: string): Error {
  const message = `"${name}" is declared both as an actor and as a family, but the two share their names. Rename one of them.`;
  return troupeError("INVALID_ARGUMENT", message);
}
