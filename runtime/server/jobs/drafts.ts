import { portableBundle } from "../../code/portable-bundle";
import type { JobOptions } from "../../contracts/options/types";
import { syncFolder } from "../../storage/atomic-file";
import { jobPaths, type StoredCall } from "../../storage/job-folder";
import type { Workspace } from "../../storage/workspace";
import type { Engine } from "../cluster/engine";
import type { JobRecord } from "../store/records";
import { type FolderContent, showFrozenSources, writeJobFolder } from "./job-files";

/** A job that is about to be stored. */
export interface Draft extends StoredCall, Pick<FolderContent, "bundle" | "environment" | "checkpoint"> {
  readonly cwd: string;
  readonly label: string;
  readonly options: JobOptions;
  /** Its place in the array, if it is to be in one. */
  readonly index?: number | undefined;
}

const FOLDERS_AT_ONCE = 16;

/** Writes the folder of each record from the draft at its place. Jobs share the files that they have in common. */
export async function writeFolders(
  records: readonly JobRecord[],
  drafts: readonly Draft[],
  engine: Engine | undefined,
  workspace: Workspace,
): Promise<void> {
  const environments = new Map<Draft["environment"], string>();
  const portables = new Map<string, string>();
  const write = async ({ id, array, debug }: JobRecord, place: number): Promise<void> => {
    const { code, args, scratch, cwd, options, environment, bundle, checkpoint } = drafts[place] as Draft;
    const paths = jobPaths(workspace.jobFolder(id));
    const external = [...(engine?.config.external ?? []), ...(options.external ?? [])];
    const portable = engine && (portables.get(code.bundle) ?? (await portableBundle(bundle, external)));
    await writeJobFolder(paths, {
      bundle,
      checkpoint,
      portable,
      environment: environments.get(environment) ?? environment,
      submission: { id, array, code, args, scratch, cwd, root: workspace.root, captureLocals: options.captureLocals },
      within: (options.folder ?? engine?.config.folder) === undefined ? undefined : engine?.folderFor(options),
    });
    environments.set(environment, paths.environment);
    portables.set(code.bundle, paths.portable);
    if (debug) await showFrozenSources(paths);
  };
  // The first goes alone, so that the others can share its files.
  for (let start = 0, size = 1; start < records.length; start += size, size = FOLDERS_AT_ONCE) {
    const some = records.slice(start, start + size);
    const written = await Promise.allSettled(some.map((record, offset) => write(record, start + offset)));
    for (const each of written) if (each.status === "rejected") throw each.reason;
  }
  syncFolder(workspace.path("jobs"));
}
