// What input may be at most. Each is far above real use, and the table in `docs/guarantees.md` is generated from these comments.

/** Bytes in the arguments of one call, or in its result. Past it: `NOT_SENDABLE`. */
export const MAX_FRAME_BYTES = 1024 ** 3;

/** Bytes in the result or the checkpoint of a job, or in the state of a durable actor. Past it: `NOT_SENDABLE`. */
export const MAX_STORED_VALUE_BYTES = 2 * 1024 ** 3;

/** Bytes in a key of an actor's `storage`: a string's UTF-8, 8 for a number, and up to 2 more for each part. Past it: `INVALID_ARGUMENT`. */
export const MAX_ENTRY_KEY_BYTES = 2048;

/** Bytes in a value of an actor's `storage`. Past it: `NOT_SENDABLE`. */
export const MAX_ENTRY_VALUE_BYTES = 16 * 1024 ** 2;

/** Bytes of entries that one `storage.list` gives, where an entry counts 64 more than its key and value. Past it: `INVALID_ARGUMENT`. */
export const MAX_LISTED_BYTES = 256 * 1024 ** 2;

/** Bytes of entries that an actor or a member has set and not yet saved, counted in the same way. Past it: `NOT_SENDABLE`. */
export const MAX_UNSAVED_ENTRY_BYTES = 1024 ** 3;

/** Bytes in one request to the runtime, which holds a constructor's arguments or those of an array of jobs, in base 64. Past it: `INVALID_ARGUMENT`. */
export const MAX_REQUEST_BYTES = 256 * 1024 ** 2;

/** Bytes in the body of an HTTP request, unless `http.maxBodyMb` says otherwise. Past it: status 413. */
export const MAX_BODY_BYTES = 4 * 1024 ** 3;

/** Bytes in the headers of an HTTP request. Past it: status 431. */
export const MAX_HEADER_BYTES = 64 * 1024;

/** Bytes in one row of a CSV, JSON or text file. Past it: `BAD_DATA`. */
export const MAX_RECORD_BYTES = 128 * 1024 ** 2;

/** Levels of nesting in arguments, results, rows and durable state. Past it: `NOT_SENDABLE`, or `BAD_DATA` for a row of a file. */
export const MAX_VALUE_DEPTH = 1000;

/** Levels of nesting in options and in `troupe.json`. Past it: `INVALID_ARGUMENT` or `INVALID_CONFIG`. */
export const MAX_OPTION_DEPTH = 100;

/** Characters in a name, a namespace, a route or a family's key. Past it: `INVALID_ARGUMENT`. */
export const MAX_NAME_LENGTH = 512;

/** Calls that wait in one queue of an actor, from all callers together. Past it: `PENDING_CALLS_LIMIT`. */
export const MAX_QUEUED_CALLS = 500_000;

/** Bytes of unfinished calls that a process keeps in memory, apart from one call above 48 MiB. Past it: further calls wait in a temporary file. */
export const MAX_WAITING_BYTES = 128 * 1024 ** 2;

/** Jobs in one array. Past it: `SUBMISSION_FAILED`. */
export const MAX_ARRAY_SIZE = 50_000;

/** Replicas that a deployment is asked to start. Past it: `INVALID_ARGUMENT` or `INVALID_CONFIG`. */
export const MAX_REPLICAS = 1000;

/** Bytes of answers that a client has not read. Past it: nothing more is read from that client until it catches up; calls already read still run. */
export const MAX_UNREAD_BYTES = 32 * 1024 ** 2;
