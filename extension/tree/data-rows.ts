import { count, formatDuration } from "../../runtime/base/words";
import type { BatcherInfo } from "../../runtime/contracts/batchers/status";
import type { PipelineInfo } from "../../runtime/contracts/data/status";
import { batcherNotes } from "../../runtime/views/batchers";
import { conditionNotes, conditionOf } from "../../runtime/views/condition";
import { applicable, headlineOf, joinNotes } from "../../runtime/views/notes";
import { progressNotes } from "../../runtime/views/pipelines";
import { rowId } from "../../runtime/views/row-ids";
import { toneOfWork } from "../../runtime/views/states";
import { contextOf, figuresRow, type Row, stateParts } from "./row";

export function batcherRow(batcher: BatcherInfo): Row {
  const { name, state, rows, maxRows, batchSize, shuffleBufferMinSize, done } = batcher;
  const condition = conditionOf(state, batcher);
  const facts = applicable([
    `${shuffleBufferMinSize ? "shuffled " : ""}batches of ${batchSize}`,
    ...conditionNotes(batcher),
    done && "done",
  ]);
  const flow = figuresRow(`flow/${name}`, count(rows, "row"), batcherNotes(batcher));
  return {
    ...stateParts(condition.state, condition.message ? [] : facts, condition),
    ...(condition.state === "ALIVE" && { description: joinNotes(facts) }),
    id: rowId.batcher(name),
    subject: { kind: "batcher", batcher },
    label: name,
    context: "batcher",
    logName: name,
    children: [{ ...flow, details: [`It is full at ${count(maxRows, "row")}.`, ...flow.details] }],
  };
}

export function pipelineRow(pipeline: PipelineInfo): Row {
  const { id, name, state, location, output, failuresFile, warnings } = pipeline;
  const isRunning = state === "RUNNING";
  const isDone = state === "DONE";
  const parts = stateParts(state, isRunning ? [] : progressNotes(pipeline), pipeline);
  const failures = failureRows(pipeline);
  return {
    ...parts,
    icon: isDone && failuresFile ? "warning" : toneOfWork(state),
    details: [...parts.details, ...warnings],
    id: rowId.pipeline(id),
    subject: { kind: "pipeline", pipeline },
    label: name,
    context: contextOf(
      "pipeline",
      isRunning ? "active" : "ended",
      isDone && output && "written",
      failuresFile && "failures",
    ),
    logName: "pool",
    location,
    children: isRunning ? [progressRow(pipeline), ...failures] : failures,
  };
}

function progressRow(pipeline: PipelineInfo): Row {
  const [label = "", ...notes] = progressNotes(pipeline);
  const stageLines = pipeline.stages.map(
    ({ name, running, queued, busyMs }) =>
      `${name}: ${running} running, ${queued} waiting, busy for ${formatDuration(busyMs)}`,
  );
  return { ...figuresRow(`progress/${pipeline.id}`, label, notes), details: [...notes, ...stageLines] };
}

function failureRows(pipeline: PipelineInfo): Row[] {
  return pipeline.failures.map((failure, index) => ({
    id: rowId.failedRow(pipeline.id, index),
    subject: { kind: "failedRow", pipeline, index },
    label: failure.place,
    description: headlineOf({ message: failure.reason ?? failure.message, summary: failure.summary }),
    details: [`In ${failure.step}: ${failure.message}`],
    icon: "bad",
    context: failure.bundle ? "failed-row-debuggable" : "failed-row",
    location: failure.location,
  }));
}
