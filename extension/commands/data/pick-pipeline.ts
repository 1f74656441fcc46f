import type { PipelineInfo } from "../../../runtime/contracts/data/status";
import { troupeError } from "../../../runtime/contracts/errors/errors";
import { joinNotes } from "../../../runtime/views/notes";
import { progressNotes } from "../../../runtime/views/pipelines";
import { stateLabel } from "../../../runtime/views/states";
import type { Row } from "../../tree/row";
import type { CommandContext } from "../command-context";
import { choose } from "../prompts";

interface PipelineQuery {
  readonly title: string;
  /** What the command needs of a pipeline. It completes "No pipeline …", as "is running" does. */
  readonly wanted: string;
  readonly fits: (pipeline: PipelineInfo) => boolean;
}

/** The pipeline that the row belongs to or, from the palette, the user's choice. */
export async function pickPipeline(
  { monitor }: CommandContext,
  row: Row | undefined,
  { title, wanted, fits }: PipelineQuery,
): Promise<PipelineInfo> {
  if (row && "pipeline" in row.subject) return row.subject.pipeline;
  const { pipelines } = await monitor.client.control.request("status.get", {});
  const choices = pipelines
    .filter(fits)
    .sort((a, b) => b.startedAtMs - a.startedAtMs)
    .map((value) => ({
      label: value.name,
      description: joinNotes([stateLabel(value.state), ...progressNotes(value)]),
      value,
    }));
  if (choices.length === 0) {
    throw troupeError("INVALID_ARGUMENT", `No pipeline ${wanted}. "Troupe: Run Pipeline" starts one.`);
  }
  return choose(title, "Pick a pipeline", choices);
}
