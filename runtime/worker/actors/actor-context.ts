import type { ActorContext } from "../../contracts/actors/context";
import { troupeError } from "../../contracts/errors/errors";
import type { StartInfo } from "../../contracts/worker";
import type { DurableState } from "./durable-state";

/** Who an instance is. */
export interface InstanceIdentity extends StartInfo {
  readonly name?: string | undefined;
  readonly namespace: string;
  readonly key?: string;
  readonly durable?: DurableState | undefined;
}

/** What `currentActor()` gives. */
export function actorContextOf({ name, namespace, key, isRestart, restarts, durable }: InstanceIdentity): ActorContext {
  const requireDurable = (): DurableState => {
    if (durable) return durable;
    throw troupeError("INVALID_ARGUMENT", "Alarms are stored with an actor's state. Create it with durable: true.");
  };
  return {
    name,
    namespace,
    key,
    isRestart,
    restarts,
    setAlarm: (alarm, at, options) => requireDurable().setAlarm(alarm, at, options),
    getAlarm: (alarm) => requireDurable().alarms.get(alarm),
    cancelAlarm: (alarm) => requireDurable().setAlarm(alarm, undefined),
  };
}
