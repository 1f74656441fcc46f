import type { AnyClass, ConstructorArgs, Handle, OptionsParameter } from "../sdk/handle-types";
import { awaitable } from "./awaitable";
import { LocalActor } from "./local-actor";
import { planOf } from "./plan";
import { storageOf } from "./test-storage";
import type { TestActor, TestActorOptions } from "./types";

/** A member's constructor gets its key. */
type Arguments<C> = ConstructorArgs<C> | { key: string; args?: never };

/**
 * Runs a class as an actor in this process, on the code that runs it in a worker. Awaiting the result waits for `onStart`,
 * and rejects if the start fails. Without that, calls wait for the start. Nothing has to be cleaned up.
 *
 * @example
 * const { actor, clock, restart } = testActor(Session);
 * await actor.touch();
 * await restart();
 * await clock.advance(60_000);
 * expect(await actor.isOpen()).toBe(false);
 */
export function testActor<C extends AnyClass>(
  Class: C,
  ...options: OptionsParameter<TestActorOptions & Arguments<C>>
): TestActor<InstanceType<C>> & Promise<TestActor<InstanceType<C>>>;
export function testActor(Class: unknown, options: TestActorOptions & { args?: unknown } = {}): unknown {
  const plan = planOf(Class, options);
  const local = new LocalActor(plan);
  const kit: TestActor<object> = {
    actor: local.route.handle as Handle<object>,
    storage: storageOf(() => local.store, plan.key),
    clock: plan.clock,
    errors: local.watcher.errors,
    instance: () => local.watcher.instance,
    restart: () => local.restart(),
    crash: () => local.crash(),
    openSocket: (given) => local.sockets.open(given),
    close: () => local.close(),
    [Symbol.asyncDispose]: () => local.close(),
  };
  return awaitable(kit, local.started);
}
