import type { ActorStorage } from "../contracts/actors/storage";
import { troupeError } from "../contracts/errors/errors";
import type { StateChange } from "../storage/state-records";
import type { DurableState } from "../worker/actors/durable-state";
import type { DurableStore } from "../worker/actors/durable-store";
import { actorStorageOf } from "../worker/actors/storage/actor-storage";

/**
 * The stored entries of an actor or member, as a test reads and seeds them. The view stands apart from the instance, so
 * it shows no unsaved change, stores none, and wakes no member.
 */
export function storageOf(currentStore: () => DurableStore | undefined, key: string): ActorStorage {
  const requireStore = (): DurableStore => {
    const store = currentStore();
    if (store) return store;
    throw troupeError("INVALID_ARGUMENT", "This test actor has durable: false, and so has no storage.");
  };
  const write = <Result>(change: (storage: ActorStorage) => Result): Result => {
    const store = requireStore();
    // What the actor's finished calls have written came first.
    store.commit();
    const view = store.stateOf(key);
    const result = change(actorStorageOf((): DurableState => view));
    const changes: StateChange[] = [];
    view.drafts.capture();
    view.drafts.addChangesTo(changes);
    if (changes.length > 0) store.stored.commit(changes);
    return result;
  };
  return {
    ...actorStorageOf(() => requireStore().stateOf(key)),
    set: (entryKey, value) => write((storage) => storage.set(entryKey, value)),
    delete: (entryKey) => write((storage) => storage.delete(entryKey)),
  };
}
