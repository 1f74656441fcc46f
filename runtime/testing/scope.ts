import { createHook, executionAsyncResource } from "node:async_hooks";
import { deferred, ignore } from "../base/deferred";
import { outsideRuns } from "../rpc/run";
import type { TestProcess } from "../sdk/under-test/test-kit";
import { ScopeTimers } from "./scope-timers";

/** What a scope's code sees in place of the process's own. */
export interface Surroundings {
  readonly env: Readonly<Record<string, string>>;
  readTime(): number;
}

/** The scope whose code is executing, with what it has displaced. */
interface Activation {
  readonly scope: Scope;
  readonly Date: DateConstructor;
  readonly dateConstructor: unknown;
  readonly env: NodeJS.ProcessEnv;
}

const scopesOfResources = new WeakMap<object, Scope>();
/** The scopes to go back to, since callbacks can nest. */
const interrupted: (Scope | undefined)[] = [];
const shiftedDates = new WeakMap<DateConstructor, DateConstructor>();
let active: Activation | undefined;

const hook = createHook({ init: noteResource, before: enterCallback, after: leaveCallback });

/**
 * Stands in for the process of one run of a test actor. It follows all the code that descends from `enter`.
 *
 * `Date` and `process.env` are the actor's only while such code executes, and are put back before any other callback
 * runs. So the test, its fake timers and the next test never meet them, and nothing needs to be cleaned up.
 */
export class Scope implements TestProcess {
  readonly timers = new ScopeTimers();
  hasEnded = false;
  readonly #ended = deferred();
  /** Resolves once the scope has ended, and has given up what it owned in the runtime. */
  cleanedUp = this.#ended.promise;

  constructor(readonly surroundings: Surroundings) {
    // The hook stays on for good, since the code of a scope that has ended may still go on.
    hook.enable();
  }

  enter<Result>(task: () => Result): Result {
    return runIn(this, task);
  }

  /** Settles as `work` does, or resolves at the scope's end, after which the timer that `work` waits for never fires. */
  async untilEnd(work: Promise<unknown>): Promise<void> {
    await Promise.race([work, this.#ended.promise]);
  }

  atEnd(cleanUp: () => Promise<unknown>): void {
    const warn = (error: unknown): void =>
      console.warn("troupe: What a test actor owned could not be released.", error);
    this.cleanedUp = outsideScopes(() => this.cleanedUp.then(cleanUp).then(ignore, warn));
  }

  end(): void {
    this.hasEnded = true;
    this.timers.stopOwn();
    this.#ended.resolve();
  }
}

export function currentScope(): Scope | undefined {
  return active?.scope;
}

/** Calls `task` as no actor's code, even if an actor has led to it. */
export function outsideScopes<Result>(task: () => Result): Result {
  return runIn(undefined, task);
}

/** The `Date` that the test sees, which its runner may have faked. */
export function processDate(): DateConstructor {
  return active?.Date ?? globalThis.Date;
}

function runIn<Result>(scope: Scope | undefined, task: () => Result): Result {
  const previous = active?.scope;
  activate(scope);
  try {
    return outsideRuns(task);
  } finally {
    activate(previous);
  }
}

function noteResource(_id: number, type: string, _triggerId: number, resource: object): void {
  if (!active) return;
  scopesOfResources.set(resource, active.scope);
  if (type === "Timeout") active.scope.timers.add(resource as NodeJS.Timeout, noteResource);
  if (type === "Immediate") active.scope.timers.addImmediate(resource as NodeJS.Immediate, noteResource);
}

function enterCallback(): void {
  interrupted.push(active?.scope);
  activate(scopesOfResources.get(executionAsyncResource()));
}

function leaveCallback(): void {
  activate(interrupted.pop());
}

function activate(scope: Scope | undefined): void {
  if (scope === active?.scope) return;
  if (active) putBack(active);
  active = scope && displace(scope);
}

function displace(scope: Scope): Activation {
  const Original = globalThis.Date;
  const dateConstructor = Original.prototype.constructor;
  globalThis.Date = shiftedDateOf(Original);
  // Some libraries tell a date by `value.constructor === Date`.
  Reflect.set(Original.prototype, "constructor", globalThis.Date);
  return { scope, Date: Original, dateConstructor, env: swapVariables(scope.surroundings.env) };
}

function putBack({ Date: Original, dateConstructor, env }: Activation): void {
  // A mock that the actor has called may have put another `Date` in place.
  if (globalThis.Date === shiftedDates.get(Original)) globalThis.Date = Original;
  Reflect.set(Original.prototype, "constructor", dateConstructor);
  swapVariables(env);
}

/** Gives the values that the variables had. */
function swapVariables(variables: Readonly<NodeJS.ProcessEnv>): NodeJS.ProcessEnv {
  const before: NodeJS.ProcessEnv = {};
  for (const [name, value] of Object.entries(variables)) {
    before[name] = process.env[name];
    if (value === undefined) Reflect.deleteProperty(process.env, name);
    else process.env[name] = value;
  }
  return before;
}

/** Code may keep what this gives, so the scope is looked up at each reading of the time. */
function shiftedDateOf(Original: DateConstructor): DateConstructor {
  const known = shiftedDates.get(Original);
  if (known) return known;
  const now = (): number => active?.scope.surroundings.readTime() ?? Original.now();
  const Shifted: DateConstructor = new Proxy(Original, {
    get: (target, key): unknown => (key === "now" ? now : Reflect.get(target, key)),
    apply: () => String(new Original(now())),
    construct: (target, args: unknown[], Class): object =>
      Reflect.construct(target, args.length > 0 ? args : [now()], Class === Shifted ? target : Class) as object,
  });
  shiftedDates.set(Original, Shifted);
  return Shifted;
}
