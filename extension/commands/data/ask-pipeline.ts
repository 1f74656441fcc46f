import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf } from "../../../runtime/base/thrown";
import type { DataCommand, DataFlags } from "../../../runtime/contracts/data/command";
import { batchStageOptions } from "../../../runtime/contracts/data/options";
import { outputFormatOf } from "../../../runtime/sdk/tools/data";
import type { CommandContext } from "../command-context";
import { askText, askWholeNumber, choose, confirm } from "../prompts";
import { askArguments } from "../prompts/ask-arguments";
import { MoreOptions } from "../prompts/more-options";
import { pickCluster } from "../prompts/pick-cluster";
import { pickDataFile } from "../prompts/pick-data-file";
import { pickExport, stageFit } from "../prompts/pick-export";
import type { MoreOptionsMenu } from "../prompts/quick-input";
import { pipelineOptions, problemOfOptions } from "./pipeline-options";

/** Asks for all that `troupe data` takes. */
export async function askPipeline(
  context: CommandContext,
  title: string,
): Promise<{ command: DataCommand; startsOver: boolean }> {
  const { root } = context.monitor.client.workspace;
  const more = new MoreOptions(title, pipelineOptions);
  const input = await pickDataFile(title, "the input", root, { more });
  const uses = [
    {
      label: "Pass them through a function or class",
      description: "it takes an array of rows and returns one",
      value: true,
    },
    { label: "Only convert them", description: "to JSON Lines, CSV or Parquet", value: false },
  ];
  const isMapped = await choose(title, "What to do with the rows", uses, { more });
  const mapFlags = isMapped ? await askMapFlags(context, title, more) : {};
  const isPattern = /[*?{[]/.test(input);
  const stem = isPattern ? "" : `${input.replace(/(\.\w+)?(\.gz)?$/i, "")}.`;
  const typedOut = await askText({
    title,
    prompt: "The file to write: .jsonl, .csv, .tsv or .parquet",
    value: `${stem}out.jsonl`,
    problemOf(text) {
      const inputs = [input, ...(more.values.moreInputs ?? [])];
      const isInput = inputs.some((path) => resolve(root, path) === resolve(root, text.trim()));
      if (isInput) return "This is an input. Write to another file, so that the original is kept.";
      return outputProblem(text.trim()) ?? problemOfOptions(more.values);
    },
    more,
  });
  const out = typedOut.trim();
  if (existsSync(resolve(root, out))) {
    await confirm(`Replace ${out}?`, "It stays as it is until the new file is whole.", "Replace");
  }
  const { moreInputs = [], resume, ...options } = more.values;
  const command = { inputs: [input, ...moreInputs], flags: { ...options, ...mapFlags, out }, cwd: "" };
  return { command, startsOver: resume === false };
}

/** Asks what the rows are to pass through, and where. */
async function askMapFlags(context: CommandContext, title: string, more: MoreOptionsMenu): Promise<Partial<DataFlags>> {
  const query = { title, wanted: "an exported function or class", fitOf: stageFit, more };
  const { target, name, found } = await pickExport(context, query);
  const isClass = found?.kind === "class";
  const args = isClass ? await askArguments(context, title, `new ${name}`, found.parameters, { more }) : [];
  const batchSize = await askWholeNumber({
    title,
    prompt: `The most rows to give ${name} at once`,
    value: batchStageOptions.defaults.batchSize,
    more,
  });
  const cluster = await pickCluster(context, title, { more });
  return { map: target, args: args.length > 0 ? args : undefined, batchSize, cluster };
}

function outputProblem(path: string): string | undefined {
  try {
    outputFormatOf(path, {});
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
