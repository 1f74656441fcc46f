import { existsSync } from "node:fs";
import type { SourceLocation } from "../../runtime/contracts/errors/errors";
import { parseTarget } from "../../runtime/contracts/target";
import type { Row } from "../tree/row";
import type { CommandContext } from "./command-context";

/** The place where the row's thing failed or, if there is none, where it is defined. */
export async function sourceOf(
  context: CommandContext,
  { location, target }: Row,
): Promise<SourceLocation | undefined> {
  if (!target || (location && existsSync(location.file))) return location;
  const ref = parseTarget(target, context.monitor.root);
  // A syntax error hides where the export is, and is what keeps the thing from being updated.
  const { syntaxError } = await context.exports.of(ref.file);
  return syntaxError?.location ?? { file: ref.file, line: await context.exports.lineOf(ref), column: 1 };
}
