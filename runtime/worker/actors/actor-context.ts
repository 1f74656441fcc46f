import { ignore } from "../../base/deferred";
import type { ActorContext } from "../../contracts/actors/context";
import type { ActorSocket } from "../../contracts/actors/sockets";
import { troupeError } from "../../contracts/errors/errors";
import type { StartInfo } from "../../contracts/worker";
import type { Period } from "../../rpc/period";
import type { DurableState } from "./durable-state";
import type { InstanceSockets } from "./sockets/instance-sockets";
import { actorStorageOf } from "./storage/actor-storage";

/** Who an instance is. */
export interface InstanceIdentity extends StartInfo {
  readonly name?: string | undefined;
  readonly namespace: string;
  readonly key?: string;
  readonly durable?: DurableState | undefined;
}

/** What `currentActor()` gives. `awake` is absent if the instance has a process to itself. */
export function actorContextOf(
  identity: InstanceIdentity,
  awake: Period | undefined,
  sockets: { get(): InstanceSockets; keepData(): void },
): ActorContext {
  const { name, namespace, key, isRestart, restarts, durable } = identity;
  const requireDurable = (): DurableState => {
    if (durable) return durable;
    throw troupeError("INVALID_ARGUMENT", "Alarms are stored with an actor's state. Create it with durable: true.");
  };
  const requireStored = (): DurableState => {
    // Nothing would store the change, so it would be dropped in silence.
    if (awake?.hasEnded) throw awake.error;
    return requireDurable();
  };
  const openStorage = (subject: string): DurableState => {
    if (!durable) {
      throw troupeError("INVALID_ARGUMENT", `${subject} needs a durable actor. Create it with durable: true.`);
    }
    // This is later than the end of `awake`, since the last rows of a batcher arrive in between and have to be stored.
    if (durable.hasEnded) {
      throw awake?.error ?? troupeError("ACTOR_ENDED", `${subject} was used after the actor had stopped.`);
    }
    return durable;
  };
  const save = async (): Promise<void> => {
    const opened = openStorage("save()");
    sockets.keepData();
    return opened.save();
  };
  return {
    name,
    namespace,
    key,
    isRestart,
    restarts,
    sockets: <Data>() => sockets.get().list() as ActorSocket<Data>[],
    broadcast: (message, options) => sockets.get().broadcast(message, options),
    storage: actorStorageOf(() => openStorage("storage")),
    save: () => {
      const saving = save();
      // A commit that fails is logged and fails the call, so it need not also crash an actor that does not await it.
      if (durable && !durable.hasEnded) saving.catch(ignore);
      return saving;
    },
    setAlarm: (alarm, at, options) => requireStored().setAlarm(alarm, at, options),
    getAlarm: (alarm) => requireDurable().drafts.alarms.get(alarm),
    cancelAlarm: (alarm) => requireStored().setAlarm(alarm, undefined),
  };
}
