import { codeOf } from "../../base/thrown";
import { environmentOptions } from "../../contracts/options/common";
import type { EnvironmentOptions } from "../../contracts/options/types";
import type { WorkerSetup } from "../../contracts/worker";
import { readEnvFile } from "../../storage/env-file";
import { learnSecrets } from "../../storage/known-secrets";

/**
 * Where a worker's variables and working folder come from. An actor or replica has the runtime's own, with `envFile` and
 * `env` on top. A pool worker has those of its `caller` instead.
 */
export interface WorkerEnvironment extends EnvironmentOptions {
  readonly caller?: {
    readonly cwd: string;
    readonly env: Record<string, string>;
    /** Set on Ray, where `env` holds only a few variables, which are to be added to the node's own. */
    readonly isPartial?: boolean;
  };
}

/** The variables that Node, or the system's loader, reads only as a process starts. */
const READ_AT_START = /^(NODE_(?!ENV$)|UV_|LD_|DYLD_|OPENSSL_|SSL_CERT_|MALLOC_|LANG$|LC_)/;

/** The changes that give this environment to a worker that was started with the runtime's own. Its secrets are learnt. */
export function setupFor(environment: WorkerEnvironment, root: string): WorkerSetup {
  learnSecrets(environment.caller?.env ?? environment.env ?? {});
  if (!environment.caller) return { env: addedVariables(environment, root) };
  const { cwd, env, isPartial } = environment.caller;
  if (isPartial) return { cwd, env };
  const names = Object.keys({ ...process.env, ...env });
  // ELECTRON_RUN_AS_NODE belongs to the executable that runs the worker, which need not be the caller's.
  const changed = names.filter((name) => env[name] !== process.env[name] && name !== "ELECTRON_RUN_AS_NODE");
  return { cwd, env: Object.fromEntries(changed.map((name) => [name, env[name]])) };
}

/** Whether the setup changes a variable that would have no effect in a process that has already started. */
export function needsFreshProcess({ env }: WorkerSetup): boolean {
  return Object.keys(env).some((name) => READ_AT_START.test(name));
}

/** The variables of the dotenv file, which is read anew each time, with `env` laid over them. */
function addedVariables({ env, envFile }: EnvironmentOptions, root: string): Record<string, string> {
  try {
    return { ...readEnvFile(root, envFile ?? environmentOptions.defaults.envFile), ...env };
  } catch (error) {
    const { cause } = error as Error;
    // The default file is optional, and a folder named .env is often a Python virtual environment.
    if (envFile === undefined && ["ENOENT", "EISDIR"].includes(codeOf(cause) ?? "")) return { ...env };
    throw error;
  }
}
