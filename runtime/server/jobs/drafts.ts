import { portableBundle, type PortableBundle } from "../../code/portable-bundle";
import type { JobOptions } from "../../contracts/options/types";
import { syncFolder, writeFileAtomic } from "../../storage/atomic-file";
import { FrozenSources } from "../../storage/frozen-sources";
import { jobPaths, type JobSubmission, type StoredCall } from "../../storage/job-folder";
import type { Workspace } from "../../storage/workspace";
import type { Engine } from "../cluster/engine";
import type { JobRecord } from "../store/records";
import { type FolderContent, forEachFolder, writeJobFolder } from "./job-folders";
import { valueFilesOf } from "./job-values";

/** A job that has no id, record or folder yet. */
export interface Draft
  extends
    StoredCall,
    Pick<FolderContent, "bundle" | "environment" | "checkpoint" | "steps" | "earlierInputs">,
    Pick<JobSubmission, "maskedVariables">,
    Pick<JobRecord, "repeats" | "schedule" | "dependencies"> {
  readonly cwd: string;
  readonly label: string;
  readonly options: JobOptions;
  /** The job's index in its array, if it is to be in an array. */
  readonly index?: number | undefined;
  /** The folder that has the shared values of the earlier job or the failed row which this job repeats. */
  readonly earlierValues?: string;
}

/**
 * Writes the folder of each record from the draft at the same position. Jobs share the files that they have in common.
 * After a failure, this rejects only when no write is under way any more, so that the caller can remove the folders.
 */
export async function writeFolders(
  records: readonly JobRecord[],
  drafts: readonly Draft[],
  engine: Engine | undefined,
  workspace: Workspace,
  signal: AbortSignal,
): Promise<void> {
  const environmentFiles = new Map<Draft["environment"], string>();
  const portableFiles = new Map<string, string>();
  // The first job's folder comes to lead this list. On a cluster's disk, only a file that is there already can be linked.
  const valueFolders = [workspace.valuesFolder("runtime"), workspace.valuesFolder()];

  const write = async ([position, { id, array, debug }]: [number, JobRecord]): Promise<void> => {
    signal.throwIfAborted();
    const draft = drafts[position] as Draft;
    const { code, args, scratch, cwd, options, environment, bundle, checkpoint, steps, earlierInputs, earlierValues } =
      draft;
    const paths = jobPaths(workspace.jobFolder(id));
    const portable = engine && (portableFiles.get(code.bundle) ?? (await portableBundleOf(bundle, engine, options)));
    const namesFolder = (options.folder ?? engine?.config.folder) !== undefined;
    await writeJobFolder(paths, {
      bundle,
      checkpoint,
      steps,
      earlierInputs,
      portable,
      values: valueFilesOf(draft, earlierValues === undefined ? valueFolders : [earlierValues]),
      environment: environmentFiles.get(environment) ?? environment,
      submission: {
        ...options,
        id,
        array,
        code,
        args,
        scratch,
        cwd,
        root: workspace.root,
        maskedVariables: draft.maskedVariables,
      },
      sharedFolder: namesFolder ? engine?.folderFor(options) : undefined,
    });
    environmentFiles.set(environment, paths.environment);
    if (position === 0) valueFolders.unshift(paths.values);
    portableFiles.set(code.bundle, paths.portable);
    if (debug) await showFrozenSources(paths.bundle);
  };

  const entries = [...records.entries()];
  // The first job goes alone, so that the others can share its files.
  await forEachFolder(entries.slice(0, 1), write);
  await forEachFolder(entries.slice(1), write);
  syncFolder(workspace.path("jobs"));
}

/** The bundle that runs on the engine's cluster, which holds the job's packages too. */
export function portableBundleOf(bundle: string, engine: Engine, options: JobOptions): Promise<PortableBundle> {
  return portableBundle(bundle, [...(engine.config.external ?? []), ...(options.external ?? [])]);
}

/** Has a debugger show the sources as they were frozen, where they have been edited since. */
async function showFrozenSources(bundle: string): Promise<void> {
  const sources = new FrozenSources(bundle);
  if (sources.hasChanged) await writeFileAtomic(`${bundle}.map`, sources.faithfulMap());
}
