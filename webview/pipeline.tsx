import type { JSX } from "preact";
import { formatDuration } from "../runtime/base/words";
import type { PipelineInfo } from "../runtime/contracts/data/status";
import { joinNotes } from "../runtime/views/notes";
import { bottleneckOf, progressNotes } from "../runtime/views/pipelines";
import { rowId } from "../runtime/views/row-ids";
import { toneOfWork } from "../runtime/views/states";
import { Chart, type ChartLine, type Series } from "./chart";
import { compact } from "./figures";
import { Actions, Meter, StateWord } from "./parts";

const COLOURS = ["blue", "yellow", "purple", "green"] as const;

export function Pipeline({ pipeline, series }: { pipeline: PipelineInfo; series: Series }): JSX.Element {
  const { id, name, state, message, stages, failures, endedAtMs } = pipeline;
  // Each colour serves two stages, the second with a dashed line. Further stages are only in the table.
  const lines = stages.slice(0, 2 * COLOURS.length).map((stage, index): ChartLine => ({
    key: String(index),
    label: stage.name,
    colour: COLOURS[index % COLOURS.length] ?? "blue",
    isDashed: index >= COLOURS.length,
  }));
  const bottleneck = bottleneckOf(pipeline);
  const busiestMs = Math.max(...stages.map(({ busyMs }) => busyMs));
  return (
    <article aria-label={name}>
      <header>
        <h3>{name}</h3>
        <StateWord state={state} tone={toneOfWork(state)} />
        <span class="notes">{joinNotes(progressNotes(pipeline))}</span>
        <Actions row={rowId.pipeline(id)} name={name} actions={["logs"]} />
      </header>
      {message && <p class="problem">{message}</p>}
      <div class="columns">
        {series.samples.length > 1 && (
          <Chart title="Rows/s" lines={lines} series={{ ...series, nowMs: endedAtMs ?? series.nowMs }} />
        )}
        <table aria-label="Stages">
          <thead>
            <tr>
              <th>Stage</th>
              <th class="number">Rows</th>
              <th class="number">Waiting</th>
              <th colSpan={2}>Time</th>
            </tr>
          </thead>
          <tbody>
            {stages.map((stage, index) => (
              <tr key={index}>
                <td class="wide wrapped">
                  {stage.name} {stage === bottleneck && <span class="badge">bottleneck</span>}
                </td>
                <td class="number">{compact(stage.rows)}</td>
                <td class="number">{stage.queued}</td>
                <td>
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
          <span class="notes">{`${place}: ${reason}`}</span>
          <Actions row={rowId.failedRow(id, index)} name={place} actions={bundle ? ["source", "debug"] : ["source"]} />
        </p>
      ))}
    </article>
  );
}
