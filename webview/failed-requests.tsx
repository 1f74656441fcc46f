import type { JSX } from "preact";
import type { DashboardAction, DeploymentCard, FailedRequestLine } from "../runtime/contracts/dashboard/messages";
import { failureLineOf } from "../runtime/views/cause";
import { timeOf } from "./figures";
import { Actions, Name } from "./parts";

/** What lies behind a deployment's count of errors since `sinceMs`, as far as it is known. */
export function FailedRequests({ card, sinceMs }: { card: DeploymentCard; sinceMs: number }): JSX.Element {
  const requests = card.failedRequests.filter(({ atMs }) => atMs >= sinceMs);
  return (
    <div class="failures" role="group" aria-label={`Failed requests of ${card.name}`}>
      {requests.map((request) => (
        <p key={request.row} class="line">
          <time>{timeOf(request.atMs)}</time>
          <Name row={request.row} name={request.title} />
          <span class="cause">{failureLineOf(request)}</span>
          <Actions row={request.row} name={request.title} actions={actionsFor(request)} />
        </p>
      ))}
      <p class="line">
        <span class="notes">
          {requests.length > 0
            ? "These are the latest few different failures, each listed once."
            : "No request of these errors is kept."}{" "}
          Requests are kept only until the runtime stops, and not at all if they were refused, timed out or lost with a
          replica.
        </span>
        <Actions row={card.row} name={`the errors of ${card.name}`} actions={["logs"]} />
      </p>
    </div>
  );
}

/** A handler that only answered with a status of 500 or more threw nothing, so there is no line to go to. */
function actionsFor({ location, canDebug }: FailedRequestLine): DashboardAction[] {
  const actions: (DashboardAction | false)[] = [location !== undefined && "source", "logs", canDebug && "debug"];
  return actions.filter((action) => action !== false);
}
