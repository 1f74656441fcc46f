/** Every failure that Troupe itself reports. Branch on these codes: they are stable, and message texts are not. */
export type ErrorCode = keyof ErrorCodes;

/** The codes are the keys of an interface so that each can have a comment, from which the docs take their table. */
export interface ErrorCodes {
  /** An option or an argument is wrong. */
  INVALID_ARGUMENT: true;
  /** `troupe.json` has a fault, and nothing of it was applied. */
  INVALID_CONFIG: true;
  /** The text is no target, or its export is of the wrong kind. */
  INVALID_TARGET: true;
  /** There is no such file, or none matches the pattern. */
  FILE_NOT_FOUND: true;
  /** A node of a cluster does not see the file. */
  FILE_NOT_SHARED: true;
  /** The file has no export of that name. */
  EXPORT_NOT_FOUND: true;
  /** The source does not compile. */
  COMPILE_FAILED: true;
  /** The file's top level threw, or took too long. */
  LOAD_FAILED: true;
  /** The class or function is no export of code that Troupe compiled. */
  UNKNOWN_ORIGIN: true;
  /** A file's top level tried to create work while it was being loaded as a target. */
  STILL_LOADING: true;
  /** A value cannot be copied to another process. */
  NOT_SENDABLE: true;
  /** A shared value has been released, or its owner has ended. */
  VALUE_GONE: true;
  /** The instance has no such method. */
  METHOD_NOT_FOUND: true;
  /** `ActorAlreadyExistsError`: a live actor holds the name. */
  ACTOR_ALREADY_EXISTS: true;
  /** `ActorNotFoundError`: no actor is known under the name. */
  ACTOR_NOT_FOUND: true;
  /** `ActorDiedError`: the actor or replica is gone for good. */
  ACTOR_DIED: true;
  /** `ActorUnavailableError`: the call was interrupted, and may or may not have run. */
  ACTOR_UNAVAILABLE: true;
  /** `PendingCallsLimitExceeded`: too many calls wait at the handle, in the actor's queue, or in memory and the temporary folder. */
  PENDING_CALLS_LIMIT: true;
  /** `CallCycleError`: calls wait for each other. */
  CALL_CYCLE: true;
  /** `CallTimeoutError`: there was no answer within `timeoutS`. */
  CALL_TIMEOUT: true;
  /** The actor has no such concurrency group. */
  UNKNOWN_GROUP: true;
  /** Something that belongs inside an actor, a call or a job was used outside one. */
  NO_CONTEXT: true;
  /** The new code could not start, and the old goes on. */
  RELOAD_FAILED: true;
  /** The process is too busy or too stuck to answer. */
  UNRESPONSIVE: true;
  /** Code left running by a shared actor or a member used Troupe after its end, or used a batch, its storage, a socket or an alarm in its sleep. */
  ACTOR_ENDED: true;
  /** No application or deployment has that name. */
  APPLICATION_NOT_FOUND: true;
  /** Another application has the route. */
  ROUTE_TAKEN: true;
  /** The application has no earlier version to roll back to. */
  NO_EARLIER_VERSION: true;
  /** The version could not start. */
  DEPLOY_FAILED: true;
  /** `DeploymentUnavailableError`: it has no replica, and has given up starting one. */
  DEPLOYMENT_UNAVAILABLE: true;
  /** `BackPressureError`: a deployment's queue or a shuffle buffer is full. */
  BACK_PRESSURE: true;
  /** No batcher has that name. */
  BATCHER_NOT_FOUND: true;
  /** A batcher of that name exists with other options. */
  BATCHER_CONFLICT: true;
  /** The batcher takes no more rows. */
  BATCHER_DONE: true;
  /** No batch is ready. */
  NO_BATCH: true;
  /** A data file is broken or ambiguous, or the output cannot hold a row. */
  BAD_DATA: true;
  /** A stage failed for a row. */
  ROW_FAILED: true;
  /** A shuffle buffer has outgrown `maxMemoryMb`. */
  MEMORY_LIMIT: true;
  /** Another run is writing that file. */
  OUTPUT_BUSY: true;
  /** The pipeline was cancelled from outside its program. */
  PIPELINE_CANCELLED: true;
  /** There is no such job, or its result has been removed. */
  JOB_NOT_FOUND: true;
  /** The job belongs to a `batch` that has not been sent. */
  JOB_HELD: true;
  /** `FailedJobError`: the job threw or timed out for good, or a job that it waited for was not done. */
  JOB_FAILED: true;
  /** `UncompletedJobError`: the job was cancelled, or its process died. */
  JOB_UNCOMPLETED: true;
  /** `FailedSubmissionError`: the job could not be stored or started. */
  SUBMISSION_FAILED: true;
  /** No schedule of that name has been deployed. */
  SCHEDULE_NOT_FOUND: true;
  /** No node could ever hold what was asked for. */
  NEVER_FITS: true;
  /** `troupe.json` names no such cluster. */
  CLUSTER_NOT_FOUND: true;
  /** The cluster cannot be reached. */
  CLUSTER_UNAVAILABLE: true;
  /** The cluster wants a token, or another one. */
  CLUSTER_UNAUTHORISED: true;
  /** The engine refused the work, or could not start it. */
  CLUSTER_REFUSED: true;
  /** Nothing of that name has a log. */
  LOG_NOT_FOUND: true;
  /** `WorkerDiedError`: a worker ended while it had the call, which may or may not have run. */
  WORKER_DIED: true;
  /** The runtime was stopped. The next request starts it again. */
  RUNTIME_STOPPED: true;
  /** The runtime cannot start, or went away before it answered. */
  RUNTIME_UNAVAILABLE: true;
  /** A runtime on another machine holds the workspace. */
  WORKSPACE_IN_USE: true;
  /** The running runtime is of a version that this client cannot talk to. */
  VERSION_MISMATCH: true;
  /** A stored file is damaged, and was left as it is. */
  STATE_DAMAGED: true;
  /** A later Troupe wrote the state, which was left as it is. */
  STATE_TOO_NEW: true;
  /** The disk refused a write, and nothing was changed. */
  STORAGE_FAILED: true;
  /** The connection or the request has been closed. */
  CLOSED: true;
  /** The command line is wrong. */
  USAGE: true;
  /** A fault of Troupe's own. The runtime's log has the details. */
  INTERNAL: true;
}
