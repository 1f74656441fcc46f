import type { ActorHostSpec } from "../../contracts/worker";
import type { IncomingCall } from "../../rpc/incoming-call";
import type { HostServices } from "../host";
import type { Reporter } from "../reporter";
import { DurableStore, type DurableStoreSpec } from "./durable-store";
import type { SocketHub } from "./sockets/socket-hub";

/** What the test kit adds to its services. */
export interface TestStoreServices {
  readonly storeOptions?: Pick<DurableStoreSpec, "isThrowaway" | "mayKeepNothing">;
  /** Lets a test read and seed what the actor stores. */
  storeOpened?(store: DurableStore): void;
}

/** Opens the store of an actor or a family, if that is durable. The caller owns the store. */
export function openStore(
  spec: ActorHostSpec,
  services: HostServices & TestStoreServices,
  reporter: Reporter,
  socketHub: SocketHub,
): DurableStore | undefined {
  if (spec.journal === undefined) return undefined;
  const store = new DurableStore({
    path: spec.journal,
    clock: services.clock,
    revive: services.revive,
    socketHub,
    bundle: spec.code.bundle,
    updateId: spec.updateId,
    isAfterCrash: services.start.restarts > 0,
    onChange: () => reporter.touch(),
    ...services.storeOptions,
  });
  services.storeOpened?.(store);
  return store;
}

/**
 * Lets alarms ring once the runtime knows that the host is up. An alarm that crashed the process any sooner would count
 * as a failed start, and a few of those end an actor for good. Call this as the last thing in the host's start.
 */
export function startAlarms(store: DurableStore, reporter: Reporter, deliver: (call: IncomingCall) => void): void {
  // The answer to the start is sent in this turn. The report follows it down the same pipe, and so arrives after it.
  setImmediate(() => void reporter.flush().then(() => store.alarmScheduler.start(deliver)));
}
