import type { JSX } from "preact";
import { formatDuration, formatNumber } from "../runtime/base/words";
import type { JobBar, JobStrip } from "../runtime/contracts/dashboard/messages";
import { hasFailed, type JobState } from "../runtime/contracts/jobs/status";
import { joinNotes } from "../runtime/views/notes";
import { rowId } from "../runtime/views/row-ids";
import { stateLabel, toneOfWork } from "../runtime/views/states";
import { timeOf } from "./figures";
import { useKept } from "./host";
import { Actions, Name, StateWord } from "./parts";
import { layOut, type Place, type Span } from "./timeline-layout";

/** How far each key moves the selection. */
const STEPS: Record<string, number> = {
  ArrowLeft: -1,
  ArrowUp: -1,
  ArrowRight: 1,
  ArrowDown: 1,
  Home: -Infinity,
  End: Infinity,
};
const LANE_PX = 16;

/** Jobs as bars over time, in strips that each have an axis of their own. */
export function JobTimeline({ strips, nowMs }: { strips: readonly JobStrip[]; nowMs: number }): JSX.Element {
  const [chosenId, choose] = useKept<string | undefined>("job", undefined);
  const jobs = strips.flatMap(({ bars }) => bars);
  const byStart = jobs.toSorted((a, b) => a.startedAtMs - b.startedAtMs);
  const chosen =
    jobs.find(({ id }) => id === chosenId) ?? byStart.findLast(({ state }) => hasFailed(state)) ?? byStart.at(-1);
  if (!chosen) return <></>;
  const step = (event: KeyboardEvent): void => {
    const by = STEPS[event.key];
    if (by === undefined) return;
    event.preventDefault();
    const { id } = jobs[Math.max(0, Math.min(jobs.length - 1, jobs.indexOf(chosen) + by))] as JobBar;
    choose(id);
    document.getElementById(`bar-${id}`)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  };
  const { fromMs, toMs } = spanOf(chosen, nowMs);
  const row = rowId.job(chosen.id);

  return (
    <article aria-label="Timeline">
      <div
        role="listbox"
        aria-label="Jobs over time"
        aria-activedescendant={`bar-${chosen.id}`}
        tabIndex={0}
        onKeyDown={step}
      >
        {strips.map((strip) => (
          <Strip key={strip.id} strip={strip} nowMs={nowMs} chosen={chosen} choose={choose} />
        ))}
      </div>
      <p class="line">
        <strong>
          <Name row={row} name={chosen.id} />
        </strong>
        <StateWord state={chosen.state} tone={toneOfWork(chosen.state)} />
        <span class="notes">{joinNotes([chosen.title, formatDuration(toMs - fromMs)])}</span>
        <JobActions row={row} name={chosen.id} state={chosen.state} />
      </p>
    </article>
  );
}

export function JobActions({ row, name, state }: { row: string; name: string; state: JobState }): JSX.Element {
  return (
    <Actions row={row} name={name} actions={hasFailed(state) ? ["report", "logs", "debug"] : ["source", "logs"]} />
  );
}

interface StripProps {
  readonly strip: JobStrip;
  readonly nowMs: number;
  readonly chosen: JobBar;
  readonly choose: (id: string) => void;
}

function Strip({ strip: { title, bars: jobs, startedCount }, nowMs, chosen, choose }: StripProps): JSX.Element {
  const spans = jobs.map((job) => spanOf(job, nowMs));
  const { bars, folds, laneCount, minWidthPx } = layOut(spans);
  const fromMs = spans[0]?.fromMs ?? nowMs;
  const toMs = Math.max(...spans.map((span) => span.toMs));
  const notes = joinNotes([
    `from ${timeOf(fromMs)}, over ${formatDuration(toMs - fromMs)}`,
    startedCount > jobs.length && `the latest ${jobs.length} of ${formatNumber(startedCount)}`,
    folds.length > 0 && "shaded time is drawn shorter",
  ]);
  return (
    <div class="strip" role="group" aria-label={title}>
      <p class="line" aria-hidden="true">
        <span>{title}</span>
        <span class="notes">{notes}</span>
      </p>
      <div class="timeline" tabIndex={-1}>
        <div class="axis" style={{ minWidth: `${minWidthPx}px`, height: `${laneCount * LANE_PX}px` }}>
          {folds.map((fold) => (
            <div key={fold.left} class="fold" title={formatDuration(fold.spanMs)} style={styleOf(fold)} aria-hidden />
          ))}
          {bars.map((bar, index) => {
            const job = jobs[index] as JobBar;
            return (
              <div
                key={job.id}
                id={`bar-${job.id}`}
                role="option"
                aria-selected={job === chosen}
                title={`${job.id} ${job.title}, ${stateLabel(job.state)}`}
                class={`bar ${job.state.toLowerCase()}`}
                style={{ ...styleOf(bar), top: `${bar.lane * LANE_PX}px` }}
                onClick={() => choose(job.id)}
              />
            );
          })}
        </div>
      </div>
    </div>
  );
}

/** A job may seem to end before its start, if the clock was set back meanwhile. */
function spanOf({ startedAtMs, endedAtMs }: JobBar, nowMs: number): Span {
  return { fromMs: startedAtMs, toMs: Math.max(startedAtMs, endedAtMs ?? nowMs) };
}

function styleOf({ left, width }: Place): { left: string; width: string } {
  return { left: `${100 * left}%`, width: `${100 * width}%` };
}
