import { ChangeNotifier } from "../../base/change-notifier";
import { KeepAlive } from "../../base/keep-alive";
import { Queue } from "../../base/queue";
import { count } from "../../base/words";
import { troupeError } from "../../contracts/errors/errors";
import { asCompletedOptions } from "../../contracts/jobs/options";
import type { Job } from "./job";

/**
 * Gives each job as it ends, whether it succeeded or not. After `timeoutS` it throws a `CallTimeoutError`, and the jobs
 * go on.
 *
 * @example
 * for await (const job of asCompleted(jobs)) console.log(job.jobId, job.state);
 */
export async function* asCompleted<J extends Job>(
  jobs: Iterable<J>,
  options: { timeoutS?: number } = {},
): AsyncGenerator<J, void> {
  const { timeoutS } = asCompletedOptions.check(options, "options of asCompleted()");
  const given = Symbol.iterator in Object(jobs) ? [...new Set(jobs)] : undefined;
  if (!given?.every((job) => "tracker" in Object(job))) {
    throw troupeError(
      "INVALID_ARGUMENT",
      'asCompleted() takes a list of jobs. Put "await" before submit() or mapArray().',
    );
  }
  // A job that a batch still holds back throws here, before any wait has begun.
  const all = given.map((job) => ({ job, tracker: job.tracker }));
  const ended = new Queue<J>();
  const changes = new ChangeNotifier();
  const keepAlive = new KeepAlive();
  let notYielded = all.length;
  let failure: { readonly error: unknown } | undefined;
  const fail = (error: unknown): void => {
    failure ??= { error };
    changes.notify();
  };
  const giveUp = (): void => {
    const unfinished = count(notYielded - ended.length, "job");
    fail(troupeError("CALL_TIMEOUT", `${unfinished} had not ended after ${timeoutS ?? 0} s, and will go on.`));
  };
  const timer = timeoutS === undefined ? undefined : setTimeout(giveUp, timeoutS * 1000);

  // Only this loop keeps the process alive, and the waits do not. So a program that leaves the loop early can end while
  // the jobs go on.
  keepAlive.set(true);
  for (const { job, tracker } of all) {
    tracker.wait({ background: true }).then(() => {
      ended.push(job);
      changes.notify();
    }, fail);
  }
  try {
    while (notYielded > 0) {
      await changes.until(() => ended.length > 0 || failure);
      const job = ended.shift();
      if (!job) throw failure?.error;
      notYielded--;
      yield job;
    }
  } finally {
    clearTimeout(timer);
    keepAlive.set(false);
  }
}
