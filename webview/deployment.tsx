import type { JSX } from "preact";
import type { DeploymentCard } from "../runtime/contracts/dashboard/messages";
import { joinNotes } from "../runtime/views/notes";
import { isTrouble, toneOf } from "../runtime/views/states";
import { Chart, type ChartLine, type Series } from "./chart";
import { compact } from "./figures";
import { Actions, Meter, StateWord } from "./parts";

const TRAFFIC: ChartLine[] = [
  { key: "requestsPerS", label: "all", colour: "blue" },
  { key: "errorsPerS", label: "errors", colour: "red", isDashed: true },
];
const LATENCY: ChartLine[] = [
  { key: "p50", label: "p50", colour: "blue" },
  { key: "p95", label: "p95", colour: "purple", isDashed: true },
  { key: "p99", label: "p99", colour: "yellow" },
];
const QUEUE: ChartLine[] = [
  { key: "ongoing", label: "running", colour: "blue" },
  { key: "queued", label: "queued", colour: "yellow", isDashed: true },
];
const REPLICAS: ChartLine[] = [
  { key: "replicas", label: "serving", colour: "blue" },
  { key: "target", label: "target", colour: "yellow", isDashed: true },
];

export function Deployment({ card, series }: { card: DeploymentCard; series: Series }): JSX.Element {
  const { row, name, status, message, notes, batchSizes } = card;
  return (
    <article aria-label={name}>
      <header>
        <h3>{name}</h3>
        <StateWord state={status} tone={toneOf(status)} />
        <span class="notes">{joinNotes(notes)}</span>
        <Actions row={row} name={name} actions={["source", "logs", "debug"]} />
      </header>
      {message && <p class={isTrouble(status) ? "problem" : "hint"}>{message}</p>}
      <div class="charts">
        <Chart title="Requests/s" lines={TRAFFIC} series={series} />
        <Chart title="Latency, ms" lines={LATENCY} series={series} />
        <Chart title="Queue" lines={QUEUE} series={series} isCount />
        <Chart title="Replicas" lines={REPLICAS} series={series} isCount />
        {Object.keys(batchSizes).length > 0 && <BatchSizes counts={batchSizes} />}
      </div>
    </article>
  );
}

/** How many batches there have been of each size, in ranges that double. */
function BatchSizes({ counts }: { counts: DeploymentCard["batchSizes"] }): JSX.Element {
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
