import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { parse } from "dotenv";
import { decodeText } from "../../base/text";
import { codeOf, messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import type { EnvironmentOptions } from "../../contracts/options/types";
import type { WorkerSetup } from "../../contracts/worker";

/** Either options on top of the runtime's own environment, or all of a caller's environment and its folder. */
export interface Surroundings extends EnvironmentOptions {
  /** With `isPartial`, its variables are added to those of a node that has none of the runtime's. */
  readonly caller?: { readonly cwd: string; readonly env: Record<string, string>; readonly isPartial?: boolean };
}

/** How a worker's environment and folder differ from the runtime's own. */
export function setupFor(surroundings: Surroundings, root: string): WorkerSetup {
  if (!surroundings.caller) return { env: addedVariables(surroundings, root) };
  const { cwd, env, isPartial } = surroundings.caller;
  if (isPartial) return { cwd, env };
  const changed = Object.keys({ ...process.env, ...env }).filter(
    (name) => env[name] !== process.env[name] && name !== "ELECTRON_RUN_AS_NODE",
  );
  return { cwd, env: Object.fromEntries(changed.map((name) => [name, env[name]])) };
}

/** The dotenv file as it is now, and then `env`. */
function addedVariables({ env, envFile }: EnvironmentOptions, root: string): Record<string, string> {
  const path = resolve(root, envFile ?? ".env");
  try {
    return { ...parse(decodeText(readFileSync(path))), ...env };
  } catch (cause) {
    // A Python virtual environment is often a folder named .env.
    if (envFile === undefined && ["ENOENT", "EISDIR"].includes(codeOf(cause) ?? "")) return { ...env };
    throw troupeError("FILE_NOT_FOUND", `Cannot read the envFile ${path}: ${messageOf(cause)}.`, { cause });
  }
}

/** Variables that Node, or the system's loader, reads only as a process starts. */
export function needsFreshProcess({ env }: WorkerSetup): boolean {
  return Object.keys(env).some((name) =>
    /^(NODE_(?!ENV$)|UV_|LD_|DYLD_|OPENSSL_|SSL_CERT_|MALLOC_|LANG$|LC_)/.test(name),
  );
}
