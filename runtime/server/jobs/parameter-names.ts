import type { TargetRef } from "../../contracts/target";
import type { FrozenSources } from "../../storage/frozen-sources";

/**
 * The names of a job's parameters, as far as its source tells. An argument is masked if the name of its parameter looks
 * like that of a secret. A parameter that is a pattern has an empty name.
 */
export async function parameterNames(sources: FrozenSources, { file, exportName }: TargetRef): Promise<string[]> {
  const { findExports } = await import("../../code/find-exports");
  try {
    const exported = findExports(sources.textOf(file) ?? "", file).find(({ name }) => name === exportName);
    const jobFunction = exported?.kind === "class" ? exported.methods.find(({ name }) => name === "run") : exported;
    return (jobFunction?.parameters.texts ?? []).map((text) => /^[\w$]*/.exec(text)?.[0] ?? "");
  } catch {
    return [];
  }
}
