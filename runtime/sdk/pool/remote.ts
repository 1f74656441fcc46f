import { Queue } from "../../base/queue";
import type { CallOptions, MapOptions, PaceOptions, RemoteOptions } from "../../contracts/options/types";
import { remoteOptions } from "../../contracts/pool/options";
import { POOL_ADDRESS } from "../../contracts/system-methods";
import { targetName, type TargetRef } from "../../contracts/target";
import type { Call, Route } from "../../rpc/call";
import { WITH_OPTIONS } from "../../rpc/handle";
import type { OutgoingHook } from "../../rpc/hooks";
import { invocationOf, invoke } from "../../rpc/invoke";
import { readEnvFile } from "../../storage/env-file";
import { ownIsolation } from "../../storage/isolation";
import type { Client } from "../client";
import type { AnyFunction, Passable, Received, Remote } from "../handle-types";
import { refuseWhileLoading } from "../loaded-modules";
import { resolveTarget } from "../targets";
import { anySignal, iterateWithinLifetime } from "../within-lifetime";
import { LoadFailures } from "./load-failures";
import { mapItems, type MapResult } from "./map";
import { PacedRoute } from "./paced-route";
import type { Pool } from "./pool";
import { poolSettings } from "./pool-settings";

/** A function that runs on the worker pool. */
export type RemoteFunction<F extends AnyFunction> = Remote<F> & {
  /**
   * Calls the function for each item, and gives the outcomes in the items' order. One item's error does not stop the
   * others. Items are read only as fast as they are needed, and leaving the loop cancels the unfinished calls.
   *
   * @example
   * for await (const { item, value, error } of thumbnail.map(files)) console.log(item, error ?? value);
   */
  map<Item extends Passable<Parameters<F>[0]>>(
    items: Iterable<Item> | AsyncIterable<Item>,
    options?: MapOptions,
  ): AsyncGenerator<MapResult<Item, Received<Awaited<ReturnType<F>>>>, void>;
};

type Caller = (...args: unknown[]) => Promise<unknown>;

/** @internal */
export function createRemote(
  client: Client,
  namespace: string,
  target: unknown,
  given: RemoteOptions,
): RemoteFunction<AnyFunction> {
  const checked = remoteOptions.check(given, "options of remote()");
  const { maxWorkers, maxMemoryMb, idleTimeoutS, envFile, ...options } = checked;
  const fileEnv = envFile === undefined ? undefined : readEnvFile(client.workspace.root, envFile);
  const pool = client.pool(poolSettings(namespace, { maxWorkers, maxMemoryMb, idleTimeoutS, fileEnv }));
  return remoteFunction(new FunctionRoute(client, pool, resolveTarget(target, client.workspace.root)), options);
}

function remoteFunction(route: FunctionRoute, options: CallOptions): RemoteFunction<AnyFunction> {
  const callThrough = (through: Route, admit: OutgoingHook, more?: CallOptions): Caller => {
    const invocation = invocationOf(through, route.key, { ...options, ...more }, admit);
    return (...args) => invoke(invocation, route.name, args);
  };
  const callForMap = (signal: AbortSignal, pace: PaceOptions): Caller => {
    const admit = route.admitForMap();
    if (!pace.rate && (pace.inFlight ?? 1) === 1) return callThrough(route, admit, { signal });
    const paced = new PacedRoute(route, pace, admit);
    return callThrough(paced, paced.admit, { signal });
  };
  return Object.assign(callThrough(route, route.admit), {
    map: (items: Iterable<unknown>, mapOptions?: MapOptions | null) =>
      iterateWithinLifetime({ ...mapOptions, signal: anySignal(options.signal, mapOptions?.signal) }, (limited) =>
        mapItems(items, callForMap, limited),
      ),
    [WITH_OPTIONS]: (more: CallOptions) => remoteFunction(route, { ...options, ...more }),
  }) as unknown as RemoteFunction<AnyFunction>;
}

let lastFunctionNumber = 0;

/** The route to the pool for one function. The first call freezes the code, and later calls run that same version. */
class FunctionRoute implements Route {
  readonly address = POOL_ADDRESS;
  /** The key begins with the process id, by which a pool worker recognises the calls that it makes to itself. */
  readonly key = `${process.pid}.${++lastFunctionNumber}`;
  readonly timesFromSending = true;
  readonly name: string;
  /** The calls that wait for the code to be frozen. Absent once the code has been frozen. */
  #awaitingCode: Queue<Call> | undefined = new Queue();
  /** Under a test's isolation: how often its state had been removed when the code was frozen. */
  #removalsAtFreeze: number | undefined;
  readonly #loadFailures = new LoadFailures();

  constructor(
    private readonly client: Client,
    private readonly pool: Pool,
    private readonly target: TargetRef,
  ) {
    this.name = targetName(target);
  }

  get closing(): AbortSignal {
    return this.pool.closing;
  }

  readonly admit: OutgoingHook = (call) => {
    refuseWhileLoading("call a parallel function");
    this.pool.admit(call);
  };

  /** The hook for the calls of one `map`, whose items do not each wait for a worker that cannot load the function. */
  admitForMap(): OutgoingHook {
    const checkLoading = this.#loadFailures.watch();
    return (call) => {
      checkLoading();
      this.admit(call);
    };
  }

  /** Rejects if the runtime's workers would ignore one of these options. */
  async checkOptions(names: string[]): Promise<void> {
    await this.client.control.ofProcess.request("pool.checkOptions", { names });
  }

  submit(call: Call): void {
    // The frozen code has gone with the state of an earlier test.
    if (this.#removalsAtFreeze !== ownIsolation()?.removals) this.#awaitingCode ??= new Queue();
    const awaitingCode = this.#awaitingCode;
    if (!awaitingCode) return this.pool.submit(call);
    awaitingCode.push(call);
    if (awaitingCode.length > 1) return;
    this.client.control.ofProcess.request("pool.freeze", { target: this.target }).then(
      (code) => {
        this.pool.define(this.key, code, this.#loadFailures);
        this.#awaitingCode = undefined;
        this.#removalsAtFreeze = ownIsolation()?.removals;
        for (const each of awaitingCode) if (!each.isSettled) this.pool.submit(each);
      },
      // The queue is left empty, so the next call tries again.
      (error: unknown) => awaitingCode.drain().forEach((each) => each.fail(error)),
    );
  }

  withdraw(): void {
    this.pool.withdraw();
  }
}
