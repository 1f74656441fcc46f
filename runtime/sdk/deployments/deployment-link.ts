import { ignore } from "../../base/deferred";
import type { Connections } from "../../rpc/connections";
import { Router } from "../../rpc/router";
import type { ProcessControl } from "../instance-control";

const REPORT_PERIOD_MS = 500;

/**
 * Makes the router behind a deployment's handle, and connects it to the runtime.
 *
 * From the first request on, the router's table of replicas follows the runtime's. If the control connection ends while
 * no request waits, the table is dropped, and the next request fetches it again. While requests wait in the router,
 * their number is reported to the runtime, so that the deployment can scale up for them.
 */
export function deploymentLink(
  application: string,
  deployment: string,
  control: ProcessControl,
  connections: Connections,
): Router {
  const options = { background: true, isStillWanted: () => router.waiting > 0 };
  let isFollowing = false;
  let reportTimer: NodeJS.Timeout | undefined;

  async function followRoutes(): Promise<void> {
    isFollowing = true;
    try {
      for (;;) {
        // The runtime answers when its table is newer than this revision.
        const params = { application, deployment, after: router.revision };
        router.update(await control.request("deployments.routes", params, options));
        // If the new replicas have emptied the queue, the runtime hears at once, so that it adds no more of them.
        if (reportTimer && router.waiting === 0) reportQueue();
      }
    } catch (error) {
      isFollowing = false;
      router.reset(error);
    }
  }

  function reportQueue(): void {
    control.request("deployments.queued", { application, deployment, queued: router.waiting }, options).catch(ignore);
    clearTimeout(reportTimer);
    reportTimer = router.waiting > 0 ? setTimeout(reportQueue, REPORT_PERIOD_MS).unref() : undefined;
  }

  const router: Router = new Router(deployment, connections, {
    onWaiting() {
      if (!isFollowing) void followRoutes();
      if (!reportTimer) reportQueue();
    },
    fateOf: (replica) => control.outcomeOf(replica),
  });
  return router;
}
