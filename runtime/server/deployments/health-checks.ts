import { type Clock, sleep } from "../../base/clock";
import { settlesWithin } from "../../base/deferred";
import { hasCode } from "../../contracts/errors/errors";
import type { DeploymentSettings } from "./settings";

export interface HealthCheckSubject {
  settings(): Pick<DeploymentSettings, "healthCheckPeriodS" | "healthCheckTimeoutS">;
  /** Rejects if the replica finds itself unhealthy. */
  checkHealth(): Promise<void>;
  isDebugged(): boolean;
  /** Called after each check that leaves the replica in service. */
  checked(): void;
}

const FAILURES_UNTIL_UNHEALTHY = 3;
/** Each period is longer or shorter by up to this share, so that replicas that started together are not checked together. */
const JITTER = 0.1;
/** The period is read again this often, so that a shorter period applies without waiting for a longer one to end. */
const REREAD_PERIOD_MS = 1000;

/** Checks a replica until it has failed too many checks in a row, and gives the last failure. Rejects if `signal` aborts. */
export async function untilUnhealthy(subject: HealthCheckSubject, clock: Clock, signal: AbortSignal): Promise<unknown> {
  let failuresInARow = 0;
  for (;;) {
    await untilNextCheck(subject, clock, signal);
    const failure = await checkOnce(subject, clock);
    // A process that is paused at a breakpoint answers nothing, and is the last one that the user wants replaced.
    if (failure === undefined || subject.isDebugged()) failuresInARow = 0;
    else failuresInARow++;
    // The death of the process is reported as a crash, by its actor.
    if (failuresInARow >= FAILURES_UNTIL_UNHEALTHY && !hasCode(failure, "WORKER_DIED")) return failure;
    subject.checked();
  }
}

async function untilNextCheck(subject: HealthCheckSubject, clock: Clock, signal: AbortSignal): Promise<void> {
  const startedMs = clock.monotonicMs();
  const stretch = 1 + JITTER * (2 * Math.random() - 1);
  const leftMs = (): number => startedMs + subject.settings().healthCheckPeriodS * 1000 * stretch - clock.monotonicMs();
  do {
    await sleep(clock, Math.max(0, Math.min(REREAD_PERIOD_MS, leftMs())), signal);
  } while (leftMs() > 0);
}

/** Gives the error of a check that fails, and nothing for a check that passes. */
async function checkOnce(subject: HealthCheckSubject, clock: Clock): Promise<unknown> {
  const { healthCheckTimeoutS } = subject.settings();
  const check = subject.checkHealth();
  if (await settlesWithin(check, healthCheckTimeoutS * 1000, clock)) return check.catch((thrown: unknown) => thrown);
  return new Error(`a health check had no answer within ${healthCheckTimeoutS} s.`);
}
