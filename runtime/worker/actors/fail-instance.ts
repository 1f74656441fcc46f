import type { IncomingCall } from "../../rpc/incoming-call";
import type { WitnessedCrash } from "./crash-witness";
import type { DurableState } from "./durable-state";
import type { DurableStore } from "./durable-store";
import type { Instance } from "./instance";
import { SocketCall } from "./sockets/socket-call";

export interface FailedInstance {
  readonly instance: Instance;
  readonly durable: DurableState | undefined;
  readonly store: DurableStore | undefined;
}

/**
 * Ends an instance whose code has failed, as a crash of its process would. The failed code may have left a change half
 * made, so nothing that the instance holds from now on is stored. `answer` gets every call that has not taken effect.
 */
export function endFailedInstance(
  { instance, durable, store }: FailedInstance,
  failure: WitnessedCrash,
  answer: (call: IncomingCall) => void,
): void {
  const end = (): void => {
    for (const call of durable?.dropUncaptured() ?? []) {
      if (call instanceof SocketCall) durable?.outbox?.withdraw("done", call.event.id);
      answer(call);
    }
    instance.abandon(answer);
    // A successor may start at once, and must find the changes of the calls that had finished before.
    store?.commit();
  };
  if (store && durable) store.alarmScheduler.noteFailure(durable.key, failure, end);
  else end();
}
