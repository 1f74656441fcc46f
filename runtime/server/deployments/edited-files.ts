import { sleep } from "../../base/clock";
import type { DeploymentSummary } from "../../contracts/deployments/status";
import { sameJson } from "../../contracts/values/json";
import type { FileDigests } from "../file-digests";
import type { Services } from "../services";
import type { Revision } from "../store/records";

// How the status follows edits to the files that deployments name in their `files` option.

const POLL_MS = 2000;

/** The summary, with what is known of the revision's files. */
export function withFiles(summary: DeploymentSummary, { files }: Revision, digests: FileDigests): DeploymentSummary {
  if (!files) return summary;
  const { digest = files.digest, warning } = digests.latest(files.globs);
  return { ...summary, isOutdated: summary.isOutdated || digest !== files.digest, filesWarning: warning };
}

/** Looks at the files of these revisions again, and announces any change. It never rejects. */
export async function refreshFiles(
  { fileDigests, changes, stopping }: Services,
  revisions: readonly Revision[],
  occasion: "routine" | "asked",
): Promise<void> {
  for (const { globs } of revisions.flatMap(({ files }) => files ?? [])) {
    const before = fileDigests.latest(globs);
    await fileDigests.refresh(globs, occasion, stopping);
    const after = fileDigests.latest(globs);
    if (!sameJson([before.digest, before.warning], [after.digest, after.warning])) changes.notify();
  }
}

/** Goes on until the runtime stops. */
export function followFiles(services: Services, targets: () => Revision[]): void {
  const follow = async (): Promise<never> => {
    for (;;) {
      await refreshFiles(services, targets(), "routine");
      services.fileDigests.forgetUnused();
      await sleep(services.clock, POLL_MS, services.stopping);
    }
  };
  follow().catch((error: unknown) => {
    if (!services.stopping.aborted) console.error('The status no longer follows edits to what "files" names:', error);
  });
}
