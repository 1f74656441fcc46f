import type { Application } from "./application";
import type { Requests } from "./drain";
import type { ClientConnections } from "./front-door/client-connections";
import { targetOf } from "./front-door/request-target";
import { Routes } from "./front-door/routes";

/** Only a stop asks whose a request is. So the answer is found from the path again, and serving a request records nothing. */
export function requestsOf(clients: ClientConnections, applications: readonly Application[]): Requests {
  const routes = new Routes(applications.flatMap(({ mount }) => mount ?? []));
  const byRouter = new Map(applications.map((application) => [application.mount?.router, application]));
  return {
    get underWay() {
      return clients.underWay;
    },
    applicationOf({ req }) {
      const target = targetOf(req);
      const match = typeof target === "string" ? undefined : routes.match(target.path, target.query);
      return match && byRouter.get(match.mount.router);
    },
  };
}
