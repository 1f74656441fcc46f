import type { TargetRef } from "../../contracts/target";
import type { FrozenSources } from "../../storage/frozen-sources";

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
