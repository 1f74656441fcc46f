import { sleep, systemClock } from "../../base/clock";
import { hasCode } from "../../contracts/errors/errors";
import { thisHost } from "../../storage/lock/host-identity";
import { describeHolder, TAKEOVER_MS } from "../../storage/lock/in-use";
import { LockFolder } from "../../storage/lock/lock-folder";
import { log } from "../runtime-log";

const RETRY_MS = 500;

/**
 * Tries `takeLock` until the runtime on another host that holds the lock has been silent for long enough. A container that
 * replaces a killed one is another host, and has nobody to try again for it. A holder that shows a sign of life is refused.
 */
export async function outwaitHolder<Lock>(stateFolder: string, takeLock: () => Promise<Lock>): Promise<Lock> {
  const folder = new LockFolder(stateFolder);
  let firstHeartbeat: string | undefined;
  for (;;) {
    try {
      return await takeLock();
    } catch (error) {
      const claim = hasCode(error, "WORKSPACE_IN_USE") ? folder.latest() : undefined;
      if (!claim?.holder || (firstHeartbeat !== undefined && claim.text !== firstHeartbeat)) throw error;
      if (firstHeartbeat === undefined) {
        const holder = describeHolder(claim.holder, thisHost());
        log(
          `The runtime on ${holder} has not let go of ${stateFolder}. If it stays silent for ${TAKEOVER_MS / 1000} s, this one takes over.`,
        );
      }
      firstHeartbeat = claim.text;
    }
    await sleep(systemClock, RETRY_MS);
  }
}
