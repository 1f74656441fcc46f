import type { Connections } from "../calls/connections";
import type { Control } from "../control/control";
import { Router } from "./router";

/** A router whose table follows the runtime's, from the first request until the connection ends while it is idle. */
export function deploymentLink(
  application: string,
  deployment: string,
  control: Control,
  connections: Connections,
): Router {
  let isFollowing = false;
  const options = { background: true, isStillWanted: () => router.waiting > 0 };

  async function follow(): Promise<void> {
    isFollowing = true;
    try {
      for (;;) {
        router.update(
          await control.request("deployments.routes", { application, deployment, after: router.revision }, options),
        );
      }
    } catch (error) {
      isFollowing = false;
      router.reset(error);
    }
  }

  const router: Router = new Router(deployment, connections, {
    onWaiting: () => void (isFollowing || follow()),
    fateOf: (replica) => control.fateOf(replica),
  });
  return router;
}
