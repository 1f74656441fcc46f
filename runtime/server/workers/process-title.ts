import type { HostSpec } from "../../contracts/worker";

/** How messages name a pool worker that serves parallel functions. */
export const POOL_WORKER_SUBJECT = "The pool worker";

/** The name of a worker in a list of processes. `subject` is its name at the start of a sentence. */
export function processTitle(subject: string): string {
  return subject === POOL_WORKER_SUBJECT ? "Pool worker" : subject;
}

/** Like `processTitle`, but a replica's name leaves out the application. */
export function shortProcessTitle(subject: string, host: HostSpec): string {
  return host.role === "replica" ? subject.replace(`${host.application}#`, "") : processTitle(subject);
}
