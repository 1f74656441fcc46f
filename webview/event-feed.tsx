import type { JSX } from "preact";
import type { Range, RuntimeEvent } from "../runtime/contracts/dashboard/activity";
import { timeOf } from "./figures";
import { Actions } from "./parts";

export function EventFeed({ events, range }: { events: readonly RuntimeEvent[]; range: Range }): JSX.Element {
  if (events.length === 0) {
    return (
      <p class="hint">{`None in ${range.label}. Each restart and scaling step is listed here, with its reason.`}</p>
    );
  }
  return (
    <article>
      <ol class="feed scroller" aria-label="Events, the newest first" tabIndex={0}>
        {events.map(({ atMs, kind, text, row }) => (
          <li key={`${atMs} ${text}`} class={kind}>
            <time>{timeOf(atMs)}</time>
            <span class="wide">{text}</span>
            {row !== undefined && <Actions row={row} name={text} actions={["logs"]} />}
          </li>
        ))}
      </ol>
    </article>
  );
}
