import type { JobOptions } from "../contracts/options/types";
import { readEnvFile } from "./env-file";

/** The variables of a job's `envFile`, as the file is now. This process masks their values from here on. */
export function readJobEnvFile({ envFile }: JobOptions, root: string): Record<string, string> {
  return envFile === undefined ? {} : readEnvFile(root, envFile);
}
