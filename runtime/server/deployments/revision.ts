import { createHash } from "node:crypto";
import type { DeploymentOptions } from "../../contracts/options/types";
import { type CodeRef, formatTarget } from "../../contracts/target";
import { sameJson } from "../../contracts/values/json";
import type { DeploymentRecord, Revision } from "../store/records";
import { processOptions, settingsOf } from "./settings";

// A revision, stored as a `DeploymentInfo`, is what one deploy asked for: frozen code together with all of its options.

/** The parts of a revision that follow from its code and options. */
export function revisionOf(
  code: CodeRef,
  args: string,
  options: DeploymentOptions,
): Pick<Revision, "deploymentConfig" | "replicaConfig" | "version"> {
  return {
    deploymentConfig: settingsOf(options),
    replicaConfig: { code, args, actorOptions: processOptions.select(options) },
    version: options.version,
  };
}

/**
 * A revision that replaces an earlier one keeps the time of the first deploy. Under an unchanged `version` it also keeps the
 * code and, for the same globs, the hash of its files.
 */
export function asSuccessorOf(earlier: Revision | undefined, revision: Revision): Revision {
  if (!earlier) return revision;
  const keepsCode =
    revision.version !== undefined &&
    revision.version === earlier.version &&
    formatTarget(revision.replicaConfig.code) === formatTarget(earlier.replicaConfig.code);
  const { code } = keepsCode ? earlier.replicaConfig : revision.replicaConfig;
  const { files } = keepsCode && sameJson(earlier.files?.globs, revision.files?.globs) ? earlier : revision;
  return { ...revision, replicaConfig: { ...revision.replicaConfig, code }, files, startTimeMs: earlier.startTimeMs };
}

export function versionOf({ version, replicaConfig, files }: Revision): string {
  if (version !== undefined) return version;
  const { bundle } = replicaConfig.code;
  return files
    ? createHash("sha256").update(bundle).update(files.digest).digest("hex").slice(0, bundle.length)
    : bundle;
}

/** The last good revision, unless its replicas are the same as the target's. */
export function fallbackOf({ target, lastGood }: DeploymentRecord): Revision | undefined {
  return lastGood && !haveSameReplicas(lastGood, target) ? lastGood : undefined;
}

/** Whether the target has run in full before, under this runtime or an earlier one. */
export function hasTargetRun({ target, lastGood }: DeploymentRecord): boolean {
  return lastGood !== undefined && haveSameReplicas(lastGood, target);
}

/** Whether a replica of one revision could become a replica of the other without a restart. */
export function haveSameCode(a: Revision, b: Revision): boolean {
  const processOf = (revision: Revision): unknown => {
    const { code, ...argsAndOptions } = revision.replicaConfig;
    // A `version` that is used again after another may stand for other code.
    return [versionOf(revision), code.bundle, formatTarget(code), argsAndOptions];
  };
  return a === b || sameJson(processOf(a), processOf(b));
}

/** Whether a replica of one revision is also a replica of the other. */
export function haveSameReplicas(a: Revision, b: Revision): boolean {
  return a === b || (haveSameCode(a, b) && sameJson(a.deploymentConfig.userConfig, b.deploymentConfig.userConfig));
}

/** `count` means that only the number of replicas differs. */
export function differenceBetween(before: Revision, after: Revision): "none" | "count" | "config" {
  const { numReplicas: countBefore, ...settingsBefore } = settingsOf(before.deploymentConfig);
  const { numReplicas: countAfter, ...settingsAfter } = settingsOf(after.deploymentConfig);
  if (!haveSameCode(before, after) || !sameJson(settingsBefore, settingsAfter)) return "config";
  if (countBefore !== countAfter) return "count";
  // Other placeholders for the same values make no difference now, but do under the next runtime.
  return sameJson(before.unresolved, after.unresolved) ? "none" : "config";
}
