import type { CommandContext } from "../command-context";
import { choose } from "../prompts";
import type { MoreOptions } from "./more-options";
import { saveEdits } from "./save-edits";

/**
 * Saves the open files and runs `submit`. Nothing else remembers what the user has set in More Options, so a failure
 * offers to submit it all again, with a chance to change those options first.
 */
export async function submitOrOfferRetry(
  context: CommandContext,
  title: string,
  more: MoreOptions<object>,
  submit: () => Promise<void>,
): Promise<void> {
  await saveEdits();
  try {
    await submit();
  } catch (error) {
    if (Object.keys(more.edits).length === 0) throw error;
    const retry = async (): Promise<void> => {
      const choice = { label: "Try again", description: "with the same answers", value: true };
      await choose(title, "Use the gear to change an option first", [choice], { more });
      await submitOrOfferRetry(context, title, more, submit);
    };
    context.notifier.failure(error, { "Try Again…": retry });
  }
}
