import { GRID_EXAMPLE, parseGrid } from "../../../runtime/sdk/tools/grid";
import type { CommandContext } from "../command-context";
import { askText } from "../prompts";
import { mayHoldSecret } from "../prompts/arguments-text";
import { pickDataFileOr } from "../prompts/pick-data-file";
import type { MoreOptionsMenu } from "../prompts/quick-input";
import type { SweepCases } from "./sweep-options";

const GRID_CHOICE = { label: "A grid…", description: "one job for each combination of values" };

/** Asks for a data file or a grid. The grid that was last given for the target is offered again. */
export async function askCases(
  { monitor, memory }: CommandContext,
  title: string,
  target: string,
  more: MoreOptionsMenu,
): Promise<SweepCases> {
  const { root } = monitor.client.workspace;
  const each = await pickDataFileOr(GRID_CHOICE, title, "the cases, one for each job", root, { more });
  if (each !== undefined) return { each };
  const memoryKey = `grid of ${target}`;
  const grid = await askText({
    title,
    prompt:
      "The grid, as a JSON object with a list of values for each name. Each job gets one combination as an object",
    placeHolder: GRID_EXAMPLE,
    value: memory.get(memoryKey, ""),
    more,
    problemOf(text) {
      const parsed = parseGrid(text);
      return typeof parsed === "string" ? parsed : undefined;
    },
  });
  // The editor keeps its memory in a plain file.
  if (!mayHoldSecret(`[${grid}]`, [])) await memory.update(memoryKey, grid);
  return { grid };
}
