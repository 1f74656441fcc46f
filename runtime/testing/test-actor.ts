import type { Handle } from "../sdk/handle-types";
import { awaitable } from "./awaitable";
import { LocalActor } from "./local-actor";
import { planOf } from "./plan";
import { storageOf } from "./test-storage";
import type { TestActor, testActor as declared } from "./api";

export const testActor = start as typeof declared;

function start(Class: unknown, options: object = {}): unknown {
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
