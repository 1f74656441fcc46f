import type { ServerResponse } from "node:http";
import { type Clock, sleep } from "../../base/clock";
import { count } from "../../base/words";
import type { StopDeadline } from "../stop-deadline";
import type { Application } from "./application";
import type { Deployment } from "./deployment";
import { CLEAN_UP_MS } from "./replica";

const POLL_MS = 10;
/** A replica's count of its requests may be this old. */
const REPORT_LAG_MS = 500;
/** What a replica's stop may take beyond its grace period, to close its connections, clean up and exit. */
const OVERTIME_MS = CLEAN_UP_MS + 10_000;
const MAX_NAMED = 5;

export type DrainedApplication = Pick<Application, "ingress" | "deployments" | "queuedRequests">;

/**
 * Stops the replicas of all applications for a stop of the runtime, in an order that lets the requests under way finish:
 * no replica stops while a request that was accepted before may still need it. Each wait is bounded by the
 * `gracefulShutdownTimeoutS` of the deployment that it waits for.
 */
export class Drain {
  readonly #startedMs: number;

  constructor(
    private readonly applications: readonly DrainedApplication[],
    private readonly clients: { readonly underWay: readonly ServerResponse[] },
    private readonly clock: Clock,
    private readonly deadline: StopDeadline,
  ) {
    this.#startedMs = clock.monotonicMs();
  }

  async run(): Promise<void> {
    await Promise.all(this.applications.map((application) => this.#stopIngress(application)));
    const ingresses = this.applications.map(({ ingress }) => ingress);
    const others = this.#deployments().filter((deployment) => !ingresses.includes(deployment));
    await Promise.all(others.map((deployment) => this.#stop(deployment)));
    // A slow client may still be reading what its replica has sent.
    await this.#until(() => !this.#hasRequests() || !ingresses.some((ingress) => this.#isWithinGrace(ingress)));
  }

  /** A sentence on the deployments that still have replicas, if there are any. */
  describe(): string | undefined {
    const left = this.#deployments().filter(({ replicas }) => replicas.length > 0);
    if (left.length === 0) return this.#hasRequests() ? "It waits for clients to read their responses." : undefined;
    const named = left.slice(0, MAX_NAMED).map(describeDeployment);
    if (left.length > MAX_NAMED) named.push(count(left.length - MAX_NAMED, "other deployment"));
    return `It waits for the requests and the onStop of ${named.join(", ")}.`;
  }

  async #stopIngress(application: DrainedApplication): Promise<void> {
    // A request of another application may still call this one through a handle.
    const others = this.applications.filter((other) => other !== application);
    const isNeeded = (): boolean => this.#expectsRequests(application) || others.some((other) => this.#isBusy(other));
    await this.#until(() => !isNeeded() || this.#isOverdue(application));
    const { ingress, queuedRequests: refused } = application;
    if (!ingress) return;
    if (refused > 0) {
      this.deadline.cutShort(
        `Deployment "${ingress.record.name}" refused ${count(refused, "request")} that had reached no replica within gracefulShutdownTimeoutS (${graceS(ingress)} s).`,
      );
    }
    await this.#stop(ingress);
  }

  async #stop(deployment: Deployment): Promise<void> {
    // The next runtime is to know which version was running.
    deployment.promote();
    deployment.shutDown({ cutShort: (sentence) => this.deadline.cutShort(sentence, { isLogged: true }) });
    // A replica that was already stopping, and is paused in a debugger, has no limit of its own.
    const limitMs = this.clock.monotonicMs() + graceS(deployment) * 1000 + OVERTIME_MS;
    await this.#until(() => deployment.replicas.length === 0 || this.clock.monotonicMs() > limitMs);
  }

  /** Whether a request has yet to reach a replica. A small body is received in full before its request goes to one. */
  #expectsRequests({ ingress, queuedRequests }: DrainedApplication): boolean {
    if (!this.#isWithinGrace(ingress)) return false;
    const isArriving = ({ req, headersSent }: ServerResponse): boolean => !req.complete && !headersSent;
    return queuedRequests > 0 || this.clients.underWay.some(isArriving);
  }

  #hasRequests(): boolean {
    return this.clients.underWay.length > 0;
  }

  #isBusy(application: DrainedApplication): boolean {
    const { ingress } = application;
    if (!ingress || !this.#isWithinGrace(ingress) || !this.#hasRequests()) return false;
    const mayBeUnreported = this.#elapsedMs() < REPORT_LAG_MS;
    return mayBeUnreported || this.#expectsRequests(application) || totalOf(ingress, "ongoing") > 0;
  }

  /** The wait for other applications must not keep alive a request that has had its time. */
  #isOverdue({ ingress }: DrainedApplication): boolean {
    return ingress !== undefined && !this.#isWithinGrace(ingress) && totalOf(ingress, "ongoing") > 0;
  }

  #isWithinGrace(deployment: Deployment | undefined): boolean {
    return deployment !== undefined && this.#elapsedMs() < graceS(deployment) * 1000;
  }

  #elapsedMs(): number {
    return this.clock.monotonicMs() - this.#startedMs;
  }

  #deployments(): Deployment[] {
    return this.applications.flatMap(({ deployments }) => [...deployments.values()]);
  }

  /** A router does not announce that its queue has emptied, so this polls. */
  async #until(isDone: () => boolean): Promise<void> {
    while (!isDone()) await sleep(this.clock, POLL_MS);
  }
}

function graceS({ settings }: Deployment): number {
  return settings.gracefulShutdownTimeoutS;
}

function totalOf({ replicas }: Deployment, figure: "ongoing" | "connections"): number {
  return replicas.reduce((sum, { activity }) => sum + (activity?.[figure] ?? 0), 0);
}

function describeDeployment(deployment: Deployment): string {
  const requests = totalOf(deployment, "ongoing") + deployment.traffic.queued;
  const connections = totalOf(deployment, "connections");
  const facts = [
    ...(requests > 0 ? [count(requests, "request")] : []),
    ...(connections > 0 ? [count(connections, "open connection")] : []),
    `up to ${graceS(deployment)} s`,
  ];
  return `"${deployment.replicas[0]?.name.app ?? ""}#${deployment.record.name}" (${facts.join(", ")})`;
}
