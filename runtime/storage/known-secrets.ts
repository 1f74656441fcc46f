// The one place that takes secrets out of what Troupe stores, shows or sends to an HTTP client.
//
// A process learns secrets as it reads environments, and never forgets one: a worker may still hold a key that has since
// been replaced in `.env`. In the runtime, all text from the user's code passes through here as it comes in, so whatever
// is built from that text later, such as a record, the status or a line of the log, is already clean.
//
// What shows the values of one job, such as its report, has a `Scrubber` of its own as well, for that job's environment.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { parse } from "dotenv";
import { looksSecret, MASK, Scrubber, type Variables } from "../base/secrets";
import { decodeText } from "../base/text";

/** A storm of failures must not have the variables read anew for each. */
const REFRESH_MS = 1000;
const DOTENV_FILE = /^\.env(\.(?!example$|sample$|template$).+)?$/;
/** These fields of an error are for programs to act on, and hold nothing of the environment. */
const KEPT_FIELDS = new Set(["name", "code", "location"]);
/** A shorter secret, or a number, could be an ordinary value in a row. */
const CERTAIN_SECRET = /^(?![\d.eE+-]+$).{8,}/s;

/** Every value that may be a secret, whatever its variable is called. */
const possible = new Scrubber();
/** Only the values that could not be anything else. */
const certain = new Scrubber();
const roots = new Set<string>();
let readAtMs = -Infinity;

export function readDotenv(path: string): Record<string, string> {
  return parse(decodeText(readFileSync(path)));
}

/**
 * Learns the variables whose names look secret. With `all` it also learns every other value that is long enough to be a
 * secret, except the paths of existing files, without which a stack could not be read.
 */
export function learnSecrets(variables: Variables, { all = false } = {}): void {
  for (const [name, value = ""] of Object.entries(variables)) {
    if (isExistingPath(value)) continue;
    possible.addVariable(name, value, { all });
    if (CERTAIN_SECRET.test(value)) certain.addVariable(name, value);
  }
}

/** Names a project whose variables this process has to mask. They are read only when there is something to mask. */
export function maskSecretsOf(root: string): void {
  if (!roots.has(root)) readAtMs = -Infinity;
  roots.add(root);
}

/** The user may edit a dotenv file, and their code may set a variable, at any time. */
function refresh(): void {
  if (performance.now() - readAtMs < REFRESH_MS) return;
  readAtMs = performance.now();
  for (const variables of [process.env, ...[...roots].flatMap(dotenvVariables)]) learnSecrets(variables, { all: true });
}

/** The variables of each of the project's dotenv files, which the user's code may load for itself. */
export function dotenvVariables(root: string): Variables[] {
  const names = unlessUnreadable(() => readdirSync(root)) ?? [];
  const files = names.filter((name) => DOTENV_FILE.test(name)).map((name) => join(root, name));
  return files.map((file) => unlessUnreadable(() => readDotenv(file)) ?? {});
}

/** Masks a text before it is cut to length, since a part of a secret would no longer be found. */
export function maskSecrets(text: string): string {
  refresh();
  return possible.scrub(text);
}

/** For the user's own data, which must otherwise stay as it is. JSON stays valid. */
export function maskCertainSecrets(text: string): string {
  refresh();
  return certain.scrubKnown(text);
}

/** Masks every text in a value that has come from another process, such as an error with its fields and causes, in place. */
export function maskSecretsIn<Value>(value: Value, seen = new Set<unknown>()): Value {
  if (typeof value === "string" || value instanceof URL) return maskSecrets(String(value)) as Value;
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value) || seen.has(value)) return value;
  seen.add(value);
  for (const key of Object.getOwnPropertyNames(value)) {
    if (value instanceof Error && KEPT_FIELDS.has(key)) continue;
    const field: unknown = Reflect.get(value, key);
    const isSecretField = typeof field === "string" && looksSecret(key);
    Reflect.set(value, key, isSecretField ? MASK : maskSecretsIn(field, seen));
  }
  return value;
}

export function isExistingPath(value: string): boolean {
  return isAbsolute(value) && existsSync(value);
}

/** The user's code cannot have read such a file either. A folder named `.env` is often a Python virtual environment. */
function unlessUnreadable<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
