import { existsSync } from "node:fs";
import type { SourceLocation } from "../../runtime/contracts/errors/errors";
import { parseTarget } from "../../runtime/contracts/target";
import type { Row } from "../tree/row";
import type { CommandContext } from "./command-context";
import { describeTarget } from "./prompts/pick-export";

/** The place where the row's thing failed or, if there is none, where it is defined. */
export async function sourceOf(
  context: CommandContext,
  { location, target }: Row,
): Promise<SourceLocation | undefined> {
  if (!target || (location && existsSync(location.file))) return location;
  const ref = parseTarget(target, context.monitor.root);
  const { found } = await describeTarget(context, ref);
  return { file: ref.file, line: found?.line ?? 1, column: 1 };
}
