import { ignore } from "../../base/deferred";
import type { Connections } from "../../rpc/connections";
import { Router } from "../../rpc/router";
import type { Control } from "../control/control";

const REPORT_MS = 500;

/**
 * A router whose table follows the runtime's, from the first request until the connection ends while it is idle. While
 * requests wait in it, it says so, which is what lets a deployment scale up for them.
 */
export function deploymentLink(
  application: string,
  deployment: string,
  control: Control,
  connections: Connections,
): Router {
  const options = { background: true, isStillWanted: () => router.waiting > 0 };
  let isFollowing = false;
  let reporter: NodeJS.Timeout | undefined;

  async function follow(): Promise<void> {
    isFollowing = true;
    try {
      for (;;) {
        router.update(
          await control.request("deployments.routes", { application, deployment, after: router.revision }, options),
        );
        if (reporter && router.waiting === 0) report();
      }
    } catch (error) {
      isFollowing = false;
      router.reset(error);
    }
  }

  function report(): void {
    control.request("deployments.queued", { application, deployment, queued: router.waiting }, options).catch(ignore);
    clearTimeout(reporter);
    reporter = router.waiting > 0 ? setTimeout(report, REPORT_MS).unref() : undefined;
  }

  const router: Router = new Router(deployment, connections, {
    onWaiting() {
      if (!isFollowing) void follow();
      if (!reporter) report();
    },
    fateOf: (replica) => control.outcomeOf(replica),
  });
  return router;
}
