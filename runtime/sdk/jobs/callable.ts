import { isClass, type UserMethod } from "../../contracts/actors/classes";
import { troupeError } from "../../contracts/errors/errors";

/** A job's function, or an instance of its class. */
export interface Callable {
  /** The object that has the hooks and the `state`: the instance, or else the function itself. */
  readonly self: { state?: unknown; onStart?: UserMethod; onStop?: UserMethod; checkpoint?: UserMethod };
  /** The function or method itself, whose source names its parameters. */
  readonly method: UserMethod;
  readonly isInstance: boolean;
}

/**
 * Constructs `work` if it is a class. Nothing is caught here, so that a debugger can tell that a throw will end the
 * job.
 */
export function callableOf(work: unknown, name: string): Callable {
  if (typeof work !== "function") {
    throw troupeError("INVALID_TARGET", `${name} is not a function or a class, so it cannot run as a job.`);
  }
  if (!isClass(work)) return { self: work as object, method: work as UserMethod, isInstance: false };
  const self = new work() as Callable["self"] & { run?: unknown };
  if (typeof self.run === "function") return { self, method: self.run as UserMethod, isInstance: true };
  throw troupeError("INVALID_TARGET", `${name} has no run() method, so it cannot run as a job.`);
}

/**
 * Runs the job, and an instance's hooks around it. `onStop` runs only after a success, because a `finally` around the
 * call would hide the job's throw from a debugger.
 */
export async function perform({ self, method, isInstance }: Callable, args: readonly unknown[]): Promise<unknown> {
  if (!isInstance) return await method(...args);
  await self.onStart?.();
  const value: unknown = await method.apply(self, [...args]);
  await self.onStop?.();
  return value;
}
