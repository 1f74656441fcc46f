import type { JSX } from "preact";
import type { RuntimeEvent } from "../runtime/contracts/dashboard/messages";
import { clockTime } from "./figures";
import { Actions } from "./parts";

export function EventFeed({ events }: { events: readonly RuntimeEvent[] }): JSX.Element {
  if (events.length === 0) return <p class="hint">Each restart and scaling step is listed here, with its reason.</p>;
  return (
    <article>
      <ol class="feed scroller" aria-label="Events, the newest first" tabIndex={0}>
        {events.map(({ atMs, kind, text, row }) => (
          <li key={`${atMs} ${text}`} class={kind}>
            <time>{clockTime(atMs)}</time>
            <span class="wide">{text}</span>
            {row !== undefined && <Actions row={row} name={text} actions={["logs"]} />}
          </li>
        ))}
      </ol>
    </article>
  );
}
