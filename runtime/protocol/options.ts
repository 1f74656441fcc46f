/** Options of everything that runs in a long-lived worker. */
export interface EnvironmentOptions {
  /** Variables added to the worker's environment. They are stored with the record, so keep secrets in `envFile`. */
  env?: Record<string, string>;
  /** A dotenv file, relative to the workspace. It is read at each start and never stored. Default: `.env`, if present. */
  envFile?: string;
}

/** Options of an actor. A class may carry its own defaults as `static options`. */
export interface ActorOptions extends EnvironmentOptions {
  /** The name under which any process can look the actor up. Default: none. */
  name?: string;
}

/** Options of a deployment. A class may carry its own defaults as `static options`. */
export interface DeploymentOptions extends EnvironmentOptions {
  /** The application's name. Default: the export's name, or the file's for a default export. */
  name?: string;
  /** The path at which the front door serves it. Default: `/<name>`. */
  route?: string;
  /** How many replicas to keep running. Default: 1. */
  numReplicas?: number;
  /** Requests that one replica handles at once. Default: 100. */
  maxConcurrentQueries?: number;
  /** Requests that may wait for a replica in one caller, or -1 for no limit. Default: 10,000. */
  maxQueuedRequests?: number;
  /** Seconds that a stopping replica gets to finish its requests and run `onStop`. Default: 20. */
  gracefulShutdownTimeoutS?: number;
  /** Failed starts after which the deployment gives up; never more than three per replica. Default: 20. */
  maxConstructorRetryCount?: number;
}

export interface BatcherOptions {
  /** Rows in each batch. Only the last one, after `done()`, may be shorter. */
  batchSize: number;
}

export interface JobOptions {
  /** CPUs that the job takes. It waits in the queue until that many are free. Default: 1. */
  cpus?: number;
}
