import type { JSX } from "preact";
import { count, formatNumber } from "../runtime/base/words";
import type { BatcherInfo } from "../runtime/contracts/batchers/status";
import { type Range, SAMPLE_MS } from "../runtime/contracts/dashboard/activity";
import { batcherNotes } from "../runtime/views/batchers";
import { conditionNotes, conditionOf } from "../runtime/views/condition";
import { joinNotes } from "../runtime/views/notes";
import { rowId } from "../runtime/views/row-ids";
import { Card } from "./card";
import { Chart, type ChartLine } from "./chart";
import { Meter, toneWithCaution } from "./parts";
import { type Series, totalOf } from "./series";

const FILL: ChartLine[] = [{ key: "rows", label: "held", colour: "blue" }];
const FLOW: ChartLine[] = [
  { key: "addedPerS", label: "in", colour: "blue" },
  { key: "finishedPerS", label: "out", colour: "green", isDashed: true },
];
const FLOW_WITH_PEAKS: ChartLine[] = [
  ...FLOW,
  { key: "peakAddedPerS", label: "peak in", colour: "purple" },
  { key: "peakFinishedPerS", label: "peak out", colour: "yellow", isDashed: true },
];
const BATCHES: ChartLine[] = [
  { key: "unfinishedBatches", label: "in work", colour: "blue" },
  { key: "failedBatches", label: "set aside", colour: "red", isDashed: true },
];

export function Batcher({
  batcher,
  series,
  range,
}: {
  batcher: BatcherInfo;
  series: Series;
  range: Range;
}): JSX.Element {
  const { name, rows, maxRows, batchSize, failedBatches, done } = batcher;
  const { state, message } = conditionOf(batcher.state, batcher);
  const added = count(totalOf(series, "added"), "row");
  const finished = formatNumber(totalOf(series, "finished"));
  return (
    <Card
      row={rowId.batcher(name)}
      name={name}
      state={state}
      tone={toneWithCaution(state, failedBatches > 0)}
      notes={joinNotes([
        ...conditionNotes(batcher),
        ...batcherNotes(batcher),
        `batches of ${batchSize}`,
        done && "done",
      ])}
      message={message}
      actions={failedBatches > 0 ? ["failedBatches", "peek", "addRows"] : ["peek", "addRows"]}
    >
      <p class="line">
        <span>{`Holds ${formatNumber(rows)} of ${count(maxRows, "row")}`}</span>
        <span class="gauge">
          <Meter share={rows / maxRows} />
        </span>
        <span>{`${added} in and ${finished} out in ${range.label}`}</span>
      </p>
      <div class="charts">
        <Chart title="Fill, rows" lines={FILL} series={series} isCount />
        <Chart title="Flow, rows/s" lines={series.stepMs > SAMPLE_MS ? FLOW_WITH_PEAKS : FLOW} series={series} />
        <Chart title="Batches" lines={BATCHES} series={series} isCount />
      </div>
    </Card>
  );
}
