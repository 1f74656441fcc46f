import { basename } from "node:path";
import { count, formatDuration } from "../../runtime/base/words";
import type { BatcherInfo } from "../../runtime/contracts/batchers/status";
import type { PipelineInfo } from "../../runtime/contracts/data/status";
import { batcherNotes } from "../../runtime/views/batchers";
import { causeOf } from "../../runtime/views/cause";
import { conditionNotes, conditionOf } from "../../runtime/views/condition";
import { applicable, joinNotes } from "../../runtime/views/notes";
import { progressNotes, waitNotes } from "../../runtime/views/pipelines";
import { rowId } from "../../runtime/views/row-ids";
import { toneOfWork } from "../../runtime/views/states";
import { contextOf, figuresRow, type Row, stateParts } from "./row";

/** A batcher at rest is one row. While rows move through it, its figures have a row of their own. */
export function batcherRow(batcher: BatcherInfo): Row {
  const { name, state, rows, maxRows, batchSize, shuffleBufferMinSize, done, failedBatches } = batcher;
  const condition = conditionOf(state, batcher);
  const isFlowing = batcher.addedPerS + batcher.finishedPerS > 0;
  const figures = batcherNotes({ ...batcher, failedBatches: 0 });
  const facts = applicable([
    failedBatches > 0 && `${count(failedBatches, "batch", "batches")} set aside`,
    ...conditionNotes(batcher),
    done && "done",
    ...(isFlowing ? [] : [count(rows, "row"), ...figures]),
    `${shuffleBufferMinSize ? "shuffled " : ""}batches of ${batchSize}`,
  ]);
  const parts = stateParts(condition.state, facts, condition, facts[0]);
  const flow = { ...figuresRow(`flow/${name}`, count(rows, "row"), figures), command: "troupe.openDashboard" };
  return {
    ...parts,
    ...(condition.state === "ALIVE" && { description: joinNotes(facts), spokenDescription: joinNotes(facts) }),
    details: [...parts.details, `It is full at ${count(maxRows, "row")}.`],
    id: rowId.batcher(name),
    subject: { kind: "batcher", batcher },
    label: name,
    context: contextOf("batcher", done ? "done" : "open", failedBatches > 0 && "failures"),
    logName: name,
    children: isFlowing ? [flow] : [],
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
    shortLabel: output === null ? undefined : basename(output),
    context: contextOf(
      "pipeline",
      isRunning ? "active" : "ended",
      isDone && output && "written",
      !isRunning && !isDone && output && "interrupted",
      failuresFile && "failures",
    ),
    logName: id,
    target: pipeline.target,
    location: location ?? pipeline.source,
    children: isRunning ? [progressRow(pipeline), ...failures] : failures,
  };
}

function progressRow(pipeline: PipelineInfo): Row {
  const [label = "", ...notes] = progressNotes(pipeline);
  const stageLines = pipeline.stages.map((stage) => {
    const { name, running, queued, busyMs } = stage;
    const facts = [`${running} running`, `${queued} waiting`, ...waitNotes([stage])];
    return `${name}: ${facts.join(", ")}, busy for ${formatDuration(busyMs)}`;
  });
  const row = figuresRow(`progress/${pipeline.id}`, label, notes);
  return { ...row, details: [...notes, ...stageLines], command: "troupe.openDashboard" };
}

function failureRows(pipeline: PipelineInfo): Row[] {
  return pipeline.failures.map((failure, index) => ({
    id: rowId.failedRow(pipeline.id, index),
    subject: { kind: "failedRow", pipeline, index },
    label: failure.place,
    description: causeOf({ message: failure.reason ?? failure.message, summary: failure.summary }),
    details: [`In ${failure.step}: ${failure.message}`],
    icon: "bad",
    context: failure.bundle ? "failed-row-debuggable" : "failed-row",
    logName: pipeline.id,
    target: pipeline.target,
    location: failure.location,
  }));
}
