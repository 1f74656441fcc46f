import type { JSX } from "preact";
import { count } from "../runtime/base/words";
import { type Range, SAMPLE_MS } from "../runtime/contracts/dashboard/activity";
import type { DeploymentCard } from "../runtime/contracts/dashboard/messages";
import type { DeploymentMetrics } from "../runtime/contracts/deployments/status";
import { conditionNotes, conditionOf } from "../runtime/views/condition";
import { replicaNotes } from "../runtime/views/deployments";
import { joinNotes } from "../runtime/views/notes";
import { Card } from "./card";
import { Chart, type ChartLine } from "./chart";
import { FailedRequests } from "./failed-requests";
import { compact } from "./figures";
import { useKept } from "./host";
import { Meter, toneWithCaution } from "./parts";
import { type Series, totalOf } from "./series";

const TRAFFIC: ChartLine[] = [
  { key: "requestsPerS", label: "all", colour: "blue" },
  { key: "errorsPerS", label: "errors", colour: "red", isDashed: true },
];
const TRAFFIC_WITH_PEAK: ChartLine[] = [...TRAFFIC, { key: "peakRequestsPerS", label: "peak", colour: "purple" }];
const LATENCY: ChartLine[] = [
  { key: "p50", label: "p50", colour: "blue" },
  { key: "p95", label: "p95", colour: "purple", isDashed: true },
  { key: "p99", label: "p99", colour: "yellow" },
];
const QUEUE: ChartLine[] = [
  { key: "ongoing", label: "running", colour: "blue" },
  { key: "queued", label: "queued", colour: "yellow", isDashed: true },
];
const CONNECTIONS: ChartLine[] = [{ key: "connections", label: "open", colour: "blue" }];
const REPLICAS: ChartLine[] = [
  { key: "replicas", label: "serving", colour: "blue" },
  { key: "target", label: "target", colour: "yellow", isDashed: true },
];

export function Deployment({
  card,
  series,
  range,
}: {
  card: DeploymentCard;
  series: Series;
  range: Range;
}): JSX.Element {
  const { row, name, route, deployment } = card;
  const { batchSizes } = deployment.metrics;
  const { state, message } = conditionOf(deployment.status, deployment);
  // The page is discarded when a failed request is opened in its place, and the list should be there on the way back.
  const [areErrorsOpen, setErrorsOpen] = useKept(`errors ${row}`, false);
  const errors = totalOf(series, "errors");
  const hasHadConnections = series.samples.some(({ values }) => values.connections);
  return (
    <Card
      row={row}
      name={name}
      state={state}
      tone={toneWithCaution(state, deployment.isOutdated || message !== "")}
      notes={joinNotes([...conditionNotes(deployment), route, replicaNotes(deployment)])}
      message={message}
      actions={["source", "logs", "debug"]}
    >
      <p class="totals">
        {count(totalOf(series, "requests"), "request")}
        {errors > 0 && (
          <>
            {" and "}
            <button class="errors" aria-expanded={areErrorsOpen} onClick={() => setErrorsOpen(!areErrorsOpen)}>
              {count(errors, "error")}
            </button>
          </>
        )}
        {` in ${range.label}`}
      </p>
      {errors > 0 && areErrorsOpen && <FailedRequests card={card} sinceMs={series.fromMs - series.stepMs} />}
      <div class="charts">
        <Chart title="Requests/s" lines={series.stepMs > SAMPLE_MS ? TRAFFIC_WITH_PEAK : TRAFFIC} series={series} />
        <Chart title="Latency, ms" lines={LATENCY} series={series} />
        <Chart title="Queue" lines={QUEUE} series={series} isCount />
        {hasHadConnections && <Chart title="Connections" lines={CONNECTIONS} series={series} isCount />}
        <Chart title="Replicas" lines={REPLICAS} series={series} isCount />
        {Object.keys(batchSizes).length > 0 && <BatchSizes counts={batchSizes} />}
      </div>
    </Card>
  );
}

/** How many batches there have been of each size, in ranges that double. */
function BatchSizes({ counts }: { counts: DeploymentMetrics["batchSizes"] }): JSX.Element {
  const ranges = new Map<number, number>();
  for (const [size, amount] of Object.entries(counts)) {
    const top = 2 ** Math.ceil(Math.log2(Number(size)));
    ranges.set(top, (ranges.get(top) ?? 0) + amount);
  }
  const most = Math.max(...ranges.values());
  return (
    <figure aria-label="Batch sizes">
      <figcaption>
        <strong>Batches by size</strong>
        <span class="hint">since the runtime started</span>
      </figcaption>
      <table class="tight">
        {[...ranges].map(([top, amount]) => (
          <tr key={top}>
            <th scope="row">{top <= 2 ? top : `${top / 2 + 1}–${top}`}</th>
            <td class="wide">
              <Meter share={amount / most} />
            </td>
            <td class="number">{compact(amount)}</td>
          </tr>
        ))}
      </table>
    </figure>
  );
}
