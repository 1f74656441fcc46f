import type { FrozenSources } from "../../io/frozen-sources";
import type { TargetRef } from "../../protocol/target";

/** The names of a job's parameters, as far as its source tells, by which a secret among its arguments is known. */
export async function parameterNames(sources: FrozenSources, { file, exportName }: TargetRef): Promise<string[]> {
  const { findExports } = await import("../../code/find-exports");
  try {
    const found = findExports(sources.textOf(file) ?? "", file).find(({ name }) => name === exportName);
    const { parameters = [] } =
      (found?.kind === "class" ? found.methods.find(({ name }) => name === "run") : found) ?? {};
    return parameters.map((text) => /^[\w$]*/.exec(text)?.[0] ?? "");
  } catch {
    return [];
  }
}
