import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { replaceShared } from "../../contracts/values/replace-shared";
import { toJson } from "../../contracts/values/json";
import type { Driver } from "../driver";
import type { OutputFormat } from "../formats/file-formats";
import type { Barrier } from "../plan";
import type { FrozenStep } from "./prepare-step";
import type { JournalHeader } from "./saved-work";

/**
 * The recipe leaves out batch sizes, concurrency and what is done about errors. The rows do not depend on those, so they
 * may change between runs. What is hashed here must stay the same in later releases, or interrupted writes start over.
 */
export async function headerOf(
  driver: Driver,
  operations: readonly (FrozenStep | Barrier)[],
  format: OutputFormat,
  seed: number,
): Promise<JournalHeader> {
  const recipe = await Promise.all(operations.map(recipeOf));
  const steps = operations.filter((operation) => "step" in operation);
  const code = steps.map(({ step, transform }) => step.code?.bundle ?? String(transform.work));
  // A closure may call any of the program's files.
  const sources = steps.map(({ step, transform }) =>
    step.code ? driver.sourcesOf(step.code).sort() : [String(transform.work), ...driver.programFiles().map(textOf)],
  );
  return { recipe: digestOf([format, recipe]), code: digestOf(code), sources: digestOf(sources), seed };
}

/** A shared value has a new id in each run, so its content stands for it. */
async function recipeOf(operation: FrozenStep | Barrier): Promise<unknown> {
  if (!("step" in operation)) return operation;
  const { kind, options } = operation.transform;
  const args = options.args && (await replaceShared(options.args, (shared) => shared.digest()));
  return [kind, operation.step.name, args];
}

/** The path of a program's entry may be that of a folder, or lack its extension. */
function textOf(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

function digestOf(value: unknown): string {
  return createHash("sha256").update(toJson(value)).digest("base64");
}
