import { resolve } from "node:path";
import { messageOf } from "../base/thrown";
import { troupeError } from "../contracts/errors/errors";
import { learnSecrets, readDotenv } from "./known-secrets";

/** The variables of an `envFile`, whose path is relative to the workspace. From now on this process masks their values. */
export function readEnvFile(root: string, envFile: string): Record<string, string> {
  const path = resolve(root, envFile);
  try {
    const variables = readDotenv(path);
    learnSecrets(variables, { all: true });
    return variables;
  } catch (cause) {
    throw troupeError("FILE_NOT_FOUND", `Cannot read the envFile ${path}: ${messageOf(cause)}.`, { cause });
  }
}
