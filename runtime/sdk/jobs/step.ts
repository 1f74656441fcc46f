import { troupeError } from "../../contracts/errors/errors";
import type { Received } from "../handle-types";
import { runningJob } from "./job-environment";

/**
 * Runs a part of a job, and records its result before resolving with it. A later attempt of the job gets the recorded result,
 * and does not run `work` again. A step that throws is not recorded.
 *
 * Steps are told apart by name, and by how often that name was used before. Give concurrent steps names of their own.
 *
 * @example
 * const data = await step("prepare", () => prepare());
 * await Promise.all(shards.map((shard) => step(`upload ${shard}`, () => upload(data, shard))));
 */
export async function step<T>(name: string, work: () => T): Promise<Received<Awaited<T>>> {
  if (typeof name !== "string" || name === "" || typeof work !== "function") {
    throw troupeError(
      "INVALID_ARGUMENT",
      'step() takes a name and a function, as in step("prepare", () => prepare()).',
    );
  }
  return (await runningJob("step() works").step(name, work)) as Received<Awaited<T>>;
}
