import type { JSX } from "preact";
import { count, formatDuration } from "../runtime/base/words";
import { MAX_CHARTED_STAGES } from "../runtime/contracts/dashboard/activity";
import type { PipelineInfo } from "../runtime/contracts/data/status";
import { joinNotes } from "../runtime/views/notes";
import { bottleneckOf, progressNotes } from "../runtime/views/pipelines";
import { rowId } from "../runtime/views/row-ids";
import { toneOfWork } from "../runtime/views/states";
import { Card } from "./card";
import { Chart, type ChartLine } from "./chart";
import { compact } from "./figures";
import { Actions, Meter, Name } from "./parts";
import type { Series } from "./series";

const COLOURS = ["blue", "yellow", "purple", "green"] as const;

export function Pipeline({ pipeline, series }: { pipeline: PipelineInfo; series: Series }): JSX.Element {
  const { id, name, state, message, stages, failures, failedRows, warnings } = pipeline;
  // Each colour serves two stages, the second with a dashed line. Further stages are only in the table.
  const lines = stages.slice(0, MAX_CHARTED_STAGES).map((stage, index): ChartLine => ({
    key: String(index),
    label: stage.name,
    colour: COLOURS[index % COLOURS.length] ?? "blue",
    isDashed: index >= COLOURS.length,
  }));
  const bottleneck = bottleneckOf(pipeline);
  const busiestMs = Math.max(...stages.map(({ busyMs }) => busyMs));
  return (
    <Card
      row={rowId.pipeline(id)}
      name={name}
      state={state}
      tone={state === "DONE" && failedRows > 0 ? "warning" : toneOfWork(state)}
      notes={joinNotes(progressNotes(pipeline))}
      message={message}
      actions={["logs"]}
    >
      {warnings.map((warning) => (
        <p key={warning} class="hint">
          {warning}
        </p>
      ))}
      <div class="columns">
        {series.samples.length > 0 && <Chart title="Rows/s" lines={lines} series={fittedToRun(series)} />}
        <table class="stacking unsorted" aria-label="Stages">
          <thead>
            <tr>
              <th>Stage</th>
              <th class="number">Rows</th>
              <th class="number">Waiting</th>
              <th class="for-meter" aria-label="Share of the time" />
              <th class="number">Time</th>
            </tr>
          </thead>
          <tbody>
            {stages.map((stage, index) => (
              <tr key={index}>
                <td class="wide wrapped">
                  {stage.name} {stage === bottleneck && <span class="badge">bottleneck</span>}
                </td>
                <td class="number" data-label="rows">
                  {compact(stage.rows)}
                </td>
                <td class="number" data-label="waiting">
                  {stage.queued}
                </td>
                <td class="for-meter">
                  <Meter share={stage.busyMs / busiestMs} />
                </td>
                <td class="number">{formatDuration(stage.busyMs)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {failures.map(({ place, message, reason = message, bundle }, index) => (
        <p key={index} class="line">
          <Name row={rowId.failedRow(id, index)} name={place} />
          <span class="cause">{reason}</span>
          <Actions row={rowId.failedRow(id, index)} name={place} actions={bundle ? ["source", "debug"] : ["source"]} />
        </p>
      ))}
      {failedRows > failures.length && (
        <p class="hint">{`These are the first ${failures.length} of ${count(failedRows, "failed row")}.`}</p>
      )}
    </Card>
  );
}

/** A run is short beside most ranges, so its chart shows only the time in which it ran. */
function fittedToRun(series: Series): Series {
  const { stepMs } = series;
  const samples = series.samples.filter(({ values }) => Object.keys(values).length > 0);
  const fromMs = (samples[0]?.atMs ?? series.fromMs) - stepMs;
  const toMs = (samples.at(-1)?.atMs ?? series.toMs) + stepMs;
  return { samples: series.samples, stepMs, fromMs, toMs };
}
