import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { RANGES, SAMPLE_MS } from "../runtime/contracts/dashboard/activity";
import type { Frame } from "../runtime/contracts/dashboard/messages";
import { tell } from "./host";

/** The choice of how far back the charts, their totals and the events reach. */
export function RangePicker({ frame: { rangeMs, stepMs } }: { frame: Frame }): JSX.Element {
  // A frame of the former range may still be on its way.
  const [pickedMs, setPickedMs] = useState(rangeMs);
  const pick = (spanMs: number): void => {
    setPickedMs(spanMs);
    tell({ kind: "pickRange", rangeMs: spanMs });
  };
  const step = stepMs < 60_000 ? `${stepMs / 1000} s` : `${stepMs / 60_000} min`;
  return (
    <p class="line toolbar">
      <label for="range">Range</label>
      <select id="range" value={pickedMs} onChange={({ currentTarget }) => pick(Number(currentTarget.value))}>
        {RANGES.map(({ label, spanMs }) => (
          <option key={spanMs} value={spanMs}>
            {label}
          </option>
        ))}
      </select>
      {stepMs > SAMPLE_MS && (
        <span class="notes">{`A point covers ${step}: the mean of requests and of flow, and the highest of all else.`}</span>
      )}
    </p>
  );
}
