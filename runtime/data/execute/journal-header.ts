import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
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
export function headerOf(
  driver: Driver,
  operations: readonly (FrozenStep | Barrier)[],
  format: OutputFormat,
  seed: number,
): JournalHeader {
  const recipe = operations.map((operation) =>
    "step" in operation ? [operation.transform.kind, operation.step.name, operation.transform.options.args] : operation,
  );
  const steps = operations.filter((operation) => "step" in operation);
  const code = steps.map(({ step, transform }) => step.code?.bundle ?? String(transform.work));
  // A closure may call any of the program's files.
  const sources = steps.map(({ step, transform }) =>
    step.code ? driver.sourcesOf(step.code).sort() : [String(transform.work), ...driver.programFiles().map(textOf)],
  );
  return { recipe: digestOf([format, recipe]), code: digestOf(code), sources: digestOf(sources), seed };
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
