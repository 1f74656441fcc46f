import type { JSX } from "preact";
import { formatDuration } from "../runtime/base/words";
import type { JobBar } from "../runtime/contracts/dashboard/messages";
import { hasFailed } from "../runtime/contracts/jobs/status";
import { joinNotes } from "../runtime/views/notes";
import { rowId } from "../runtime/views/row-ids";
import { stateLabel, toneOfWork } from "../runtime/views/states";
import { clockTime } from "./figures";
import { useKept } from "./host";
import { Actions, StateWord } from "./parts";

/** How far each key moves the selection. */
const STEPS: Record<string, number> = {
  ArrowLeft: -1,
  ArrowUp: -1,
  ArrowRight: 1,
  ArrowDown: 1,
  Home: -Infinity,
  End: Infinity,
};

/** The latest jobs as bars over time. Jobs that overlap get different lanes. `jobs` must be in order of their start. */
export function JobTimeline({ jobs, nowMs }: { jobs: readonly JobBar[]; nowMs: number }): JSX.Element {
  const [chosenId, choose] = useKept<string | undefined>("job", undefined);
  const chosen =
    jobs.find(({ id }) => id === chosenId) ?? jobs.findLast(({ state }) => hasFailed(state)) ?? jobs.at(-1);
  if (!chosen) return <></>;
  const endOf = ({ endedAtMs }: JobBar): number => endedAtMs ?? nowMs;
  const fromMs = jobs[0]?.startedAtMs ?? 0;
  const toMs = Math.max(...jobs.map(endOf));
  const percent = (ms: number): string => `${(100 * ms) / Math.max(1, toMs - fromMs)}%`;

  const lanes: JobBar[][] = [];
  for (const job of jobs) {
    const free = lanes.find((lane) => endOf(lane.at(-1) as JobBar) <= job.startedAtMs);
    if (free) free.push(job);
    else lanes.push([job]);
  }
  const step = (event: KeyboardEvent): void => {
    const by = STEPS[event.key];
    if (by === undefined) return;
    event.preventDefault();
    const index = Math.max(0, Math.min(jobs.length - 1, jobs.indexOf(chosen) + by));
    choose(jobs[index]?.id);
  };

  return (
    <article aria-label="Timeline">
      <div
        class="timeline"
        role="listbox"
        aria-label="Jobs over time"
        aria-activedescendant={`bar-${chosen.id}`}
        tabIndex={0}
        onKeyDown={step}
      >
        {lanes.map((lane, index) => (
          <div key={index} class="lane" role="presentation">
            {lane.map((job) => (
              <div
                key={job.id}
                id={`bar-${job.id}`}
                role="option"
                aria-selected={job === chosen}
                title={`${job.id} ${job.title}, ${stateLabel(job.state)}`}
                class={`bar ${job.state.toLowerCase()}`}
                style={{ left: percent(job.startedAtMs - fromMs), width: percent(endOf(job) - job.startedAtMs) }}
                onClick={() => choose(job.id)}
              />
            ))}
          </div>
        ))}
      </div>
      <p class="line ends">
        <span>{clockTime(fromMs)}</span>
        <span>{clockTime(toMs)}</span>
      </p>
      <p class="line">
        <strong>{chosen.id}</strong>
        <StateWord state={chosen.state} tone={toneOfWork(chosen.state)} />
        <span class="notes">{joinNotes([chosen.title, formatDuration(endOf(chosen) - chosen.startedAtMs)])}</span>
        <JobActions job={chosen} />
      </p>
    </article>
  );
}

export function JobActions({ job: { id, state } }: { job: Pick<JobBar, "id" | "state"> }): JSX.Element {
  return (
    <Actions
      row={rowId.job(id)}
      name={id}
      actions={hasFailed(state) ? ["report", "logs", "debug"] : ["source", "logs"]}
    />
  );
}
