import { resolve } from "node:path";
import { messageOf } from "../base/thrown";
import { troupeError } from "../contracts/errors/errors";
import type { JobOptions } from "../contracts/options/types";
import { learnSecrets, readDotenv } from "./known-secrets";

/** The variables of a job's `envFile`, as the file is now. This process masks their values from here on. */
export function readJobEnvFile({ envFile }: JobOptions, root: string): Record<string, string> {
  if (envFile === undefined) return {};
  const path = resolve(root, envFile);
  try {
    const variables = readDotenv(path);
    learnSecrets(variables, { all: true });
    return variables;
  } catch (cause) {
    throw troupeError("FILE_NOT_FOUND", `Cannot read the envFile ${path}: ${messageOf(cause)}.`, { cause });
  }
}
