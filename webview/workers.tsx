import type { JSX } from "preact";
import type { DashboardAction, Frame } from "../runtime/contracts/dashboard/messages";
import { rowId } from "../runtime/views/row-ids";
import { Chart, type ChartLine } from "./chart";
import { Actions, Meter, Name } from "./parts";
import type { Series } from "./series";

const CPU: ChartLine[] = [{ key: "cpuPercent", label: "all", colour: "blue" }];
const MEMORY: ChartLine[] = [{ key: "memoryMib", label: "all", colour: "purple" }];

export function Workers({ frame: { workers, workerCount }, series }: { frame: Frame; series: Series }): JSX.Element {
  return (
    <article>
      <div class="charts">
        <Chart title="CPU, % of a core" lines={CPU} series={series} />
        <Chart title="Memory, MiB" lines={MEMORY} series={series} />
      </div>
      <div class="scroller">
        <table class="stacking unsorted" aria-label="Processes">
          <thead>
            <tr>
              <th>Process</th>
              <th class="for-meter" aria-label="Share of a core" />
              <th class="number">CPU</th>
              <th class="number">Memory</th>
              <th aria-label="Actions" />
            </tr>
          </thead>
          <tbody>
            {workers.map(({ pid, name, row = rowId.runtime, cpuPercent, memoryBytes }) => (
              <tr key={pid}>
                <td class="wide wrapped" title={`${name}, process ${pid}`}>
                  {actionsFor(row).includes("source") ? <Name row={row} name={name} /> : name}
                </td>
                <td class="for-meter">
                  <Meter share={cpuPercent / 100} />
                </td>
                <td class="number" data-label="CPU">
                  {cpuPercent}%
                </td>
                <td class="number">{Math.round(memoryBytes / 2 ** 20)} MiB</td>
                <td>
                  <Actions row={row} name={name} actions={actionsFor(row)} />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {workerCount > workers.length && (
        <p class="hint">{`These are the busiest ${workers.length} of ${workerCount}.`}</p>
      )}
    </article>
  );
}

function actionsFor(row: string): DashboardAction[] {
  if (/^(actor|replica)\//.test(row)) return ["source", "logs", "debug"];
  return row.startsWith("job/") ? ["source", "logs"] : ["logs"];
}
