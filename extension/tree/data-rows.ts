import { count, firstLine, formatDuration } from "../../runtime/base/words";
import type { BatcherInfo } from "../../runtime/contracts/batchers/status";
import type { PipelineInfo } from "../../runtime/contracts/data/status";
import { batcherNotes } from "../../runtime/views/batchers";
import { progressNotes } from "../../runtime/views/pipelines";
import { figuresRow, type Row, stateParts } from "./row";

export function batcherRow(batcher: BatcherInfo): Row {
  const { name, state, rows, maxRows, batchSize, shuffleBufferMinSize, done, message } = batcher;
  const facts = [`${shuffleBufferMinSize ? "shuffled " : ""}batches of ${batchSize}`, ...(done ? ["done"] : [])];
  const flow = figuresRow(`flow/${name}`, count(rows, "row"), batcherNotes(batcher));
  return {
    ...stateParts(state, facts, message),
    ...(state === "ALIVE" && { description: facts.join(" · ") }),
    id: `batcher/${name}`,
    subject: { kind: "batcher", batcher },
    label: name,
    context: "batcher",
    logName: name,
    children: [{ ...flow, details: [`It is full at ${count(maxRows, "row")}.`, ...flow.details] }],
  };
}

export function pipelineRow(pipeline: PipelineInfo): Row {
  const { id, name, state, message, location, output, failures, failuresFile, warnings, stages } = pipeline;
  const isRunning = state === "RUNNING";
  const parts = stateParts(state, isRunning ? [] : progressNotes(pipeline), message);
  const [lead = "", ...notes] = progressNotes(pipeline);
  const stageLines = stages.map(
    (stage) =>
      `${stage.name}: ${stage.running} running, ${stage.queued} waiting, busy for ${formatDuration(stage.busyMs)}`,
  );
  const failed = failures.map((failure, index): Row => ({
    id: `failed-row/${id}/${index}`,
    subject: { kind: "failedRow", pipeline, index },
    label: failure.place,
    description: firstLine(failure.message).replace(`${failure.place}: `, ""),
    details: [`In ${failure.step}: ${failure.message}`],
    tone: "bad",
    context: failure.bundle ? "failed-row-debuggable" : "failed-row",
    location: failure.location,
  }));
  return {
    ...parts,
    ...(isRunning && { tone: "busy" }),
    ...(state === "DONE" && failuresFile && { tone: "warning" }),
    details: [...parts.details, ...warnings],
    id: `pipeline/${id}`,
    subject: { kind: "pipeline", pipeline },
    label: name,
    context: `pipeline-${isRunning ? "active" : "ended"}${state === "DONE" && output ? "-written" : ""}${failuresFile ? "-failures" : ""}`,
    logName: "pool",
    location,
    children: [
      ...(isRunning ? [{ ...figuresRow(`progress/${id}`, lead, notes), details: [...notes, ...stageLines] }] : []),
      ...failed,
    ],
  };
}
