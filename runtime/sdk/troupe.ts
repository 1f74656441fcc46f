import { LOCAL } from "../contracts/cluster/status";
import type { JobOptions, RemoteOptions } from "../contracts/options/types";
import type { Status } from "../contracts/status";
import { Actors } from "./actors/actors";
import { Batchers } from "./batchers/batchers";
import type { Client } from "./client";
import { Cluster } from "./cluster";
import { Datasets } from "./data/datasets";
import { Deployments } from "./deployments/deployments";
import type { AnyFunction, Received } from "./handle-types";
import { DebugBackend } from "./jobs/debug-backend";
import { Executor } from "./jobs/executor";
import { Jobs } from "./jobs/jobs";
import { type CallerEnvironment, RuntimeBackend } from "./jobs/runtime-backend";
import { environmentIn } from "./namespace";
import { createRemote, type RemoteFunction } from "./pool/remote";
import { Schedules } from "./schedules";
import type { Target } from "./targets";
import type { SharedValue } from "./values/shared-value";

/** A connection to a workspace's runtime, as `connect()` gives it. While idle it does not keep the process alive. */
export class Troupe implements AsyncDisposable {
  readonly actors: Actors;
  readonly deployments: Deployments;
  readonly batchers: Batchers;
  readonly data: Datasets;
  readonly jobs: Jobs;
  readonly schedules: Schedules;
  readonly cluster: Cluster;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(
    private readonly client: Client,
    /** The namespace of actors' names. */
    readonly namespace: string,
    private readonly release: () => Promise<void> | void = () => client.close(),
  ) {
    this.actors = new Actors(client, namespace);
    this.deployments = new Deployments(client);
    this.batchers = new Batchers(client);
    this.data = new Datasets({ client, namespace });
    this.jobs = new Jobs(client);
    this.schedules = new Schedules(client);
    this.cluster = new Cluster(client);
  }

  /**
   * An exported function that runs on a pool of worker processes, in this process's environment and folder.
   *
   * @example
   * const thumbnail = troupe.remote(resize);
   * const [a, b] = await Promise.all([thumbnail("a.png"), thumbnail("b.png")]);
   */
  remote<F extends AnyFunction = AnyFunction>(
    target: F | Target<F> | string,
    options: RemoteOptions = {},
  ): RemoteFunction<F> {
    return createRemote(this.client, this.namespace, target, options) as RemoteFunction<F>;
  }

  /**
   * Stores a copy of a value once, for any number of calls, actors, stages and jobs. A callee that is passed the result
   * receives the value, decoded once per process, and must not change it. The value lasts until its `release()`, or until
   * the program or actor that has put it ends.
   *
   * @example
   * await using table = await troupe.put(rows);
   * const scores = await Promise.all(rates.map((rate) => score(table, rate)));
   */
  put<T>(value: T): Promise<SharedValue<Received<T>>> {
    return this.client.values.put(value);
  }

  /**
   * Where to submit jobs: `"local"` queues them on this machine, `"debug"` runs them in this very process, and any
   * other name is that of a cluster in `troupe.json`.
   */
  executor(name: "debug", options?: JobOptions): Executor<false>;
  executor(name?: string, options?: JobOptions): Executor;
  executor(name = LOCAL, options: JobOptions = {}): Executor<boolean> {
    const { client, namespace } = this;
    if (name === "debug") return new Executor(new DebugBackend(client, namespace), options);
    const surroundings = (): CallerEnvironment => ({ cwd: process.cwd(), env: environmentIn(namespace) });
    return new Executor(new RuntimeBackend(client, surroundings, { cluster: name }), options);
  }

  /** What `troupe status --json` prints. Rejects within about 10 s if the runtime does not answer. */
  status(): Promise<Status> {
    return this.client.control.status();
  }

  /** Lets go of the runtime, which goes on running. Closing twice is harmless. */
  close(): Promise<void> {
    this.#closing ??= Promise.resolve(this.release());
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
