import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { parse } from "dotenv";
import { decodeText } from "../../io/text";
import { codeOf, messageOf, troupeError } from "../../protocol/errors";
import type { EnvironmentOptions } from "../../protocol/options";

/** What a worker gets on top of the runtime's own environment: the dotenv file as it is now, and then `env`. */
export function resolveEnvironment({ env, envFile }: EnvironmentOptions, root: string): Record<string, string> {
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
export function needsFreshProcess(env: Record<string, string>): boolean {
  return Object.keys(env).some((name) =>
    /^(NODE_(?!ENV$)|UV_|LD_|DYLD_|OPENSSL_|SSL_CERT_|MALLOC_|LANG$|LC_)/.test(name),
  );
}
