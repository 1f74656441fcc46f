import { type JSX, render } from "preact";
import { useEffect, useReducer } from "preact/hooks";
import { count } from "../runtime/base/words";
import { rangeOf, type Sample, SHORTEST_RANGE, WORKERS_SERIES } from "../runtime/contracts/dashboard/activity";
import type { Frame, Remedy, ToDashboard } from "../runtime/contracts/dashboard/messages";
import { rowId } from "../runtime/views/row-ids";
import { Batcher } from "./batcher";
import { Deployment } from "./deployment";
import { EventFeed } from "./event-feed";
import { tell, useKept } from "./host";
import { JobTimeline } from "./job-timeline";
import { Section } from "./parts";
import { Pipeline } from "./pipeline";
import { RangePicker } from "./range-picker";
import type { Series } from "./series";
import { EMPTY, nextState } from "./state";
import { SweepView } from "./sweep/sweep-view";
import { ActorTable, JobTable } from "./tables";
import { Workers } from "./workers";

const LEAST_SPAN_MS = 30_000;
const REMEDY_NAMES: Record<Remedy, string> = { start: "Start Runtime", restart: "Restart Runtime", logs: "Show Logs" };

function Dashboard(): JSX.Element {
  const [{ offline, frame, history, events, sweep, curves }, receive] = useReducer(nextState, EMPTY);
  useEffect(() => {
    window.addEventListener("message", ({ data }: MessageEvent<ToDashboard>) => receive(data));
    tell({ kind: "ready" });
  }, []);
  const [scrolledY, keepScroll] = useKept("scroll", 0);
  useEffect(() => window.addEventListener("scrollend", () => keepScroll(window.scrollY)), []);
  // The scroll position can be restored only once the page has its height, which the first frame and the sweep give it.
  useEffect(() => window.scrollTo(0, scrolledY), [frame === undefined, sweep === null]);

  if (!frame) {
    const remedy = offline?.remedy;
    return (
      <div class="notice" role="status">
        <p>{offline?.reason ?? "Loading…"}</p>
        {remedy && (
          <button class="primary" onClick={() => tell({ kind: "remedy", remedy })}>
            {REMEDY_NAMES[remedy]}
          </button>
        )}
      </div>
    );
  }
  const { nowMs, warnings, deployments, batchers, pipelines, olderPipelineCount, actors, jobs, strips, sweeps } = frame;
  const range = rangeOf(frame.rangeMs);
  const seriesOf = (name: string): Series => seriesIn(frame, history.get(name) ?? []);
  const isEmpty = deployments.length + batchers.length + pipelines.length + actors.total + jobs.total === 0;
  return (
    <main>
      <RangePicker frame={frame} />
      <div role="status">
        {warnings.map((warning) => (
          <p key={warning} class="warning">
            {warning}
          </p>
        ))}
      </div>
      {isEmpty && <p class="hint">Deploy a service, or run a pipeline or a job, and its charts appear here.</p>}
      <Section title="Deployments" isEmpty={deployments.length === 0}>
        {deployments.map((card) => (
          <Deployment key={card.row} card={card} series={seriesOf(card.row)} range={range} />
        ))}
      </Section>
      <Section title="Actors" isEmpty={actors.total === 0}>
        <ActorTable table={actors} />
      </Section>
      <Section title="Batchers" isEmpty={batchers.length === 0}>
        {batchers.map((batcher) => (
          <Batcher key={batcher.name} batcher={batcher} series={seriesOf(rowId.batcher(batcher.name))} range={range} />
        ))}
      </Section>
      <Section title="Pipelines" isEmpty={pipelines.length === 0}>
        {pipelines.map((pipeline) => (
          <Pipeline key={pipeline.id} pipeline={pipeline} series={seriesOf(rowId.pipeline(pipeline.id))} />
        ))}
        {olderPipelineCount > 0 && <p class="hint">{`The sidebar has ${count(olderPipelineCount, "older run")}.`}</p>}
      </Section>
      <Section title="Jobs" isEmpty={jobs.total === 0}>
        <JobTimeline strips={strips} nowMs={nowMs} />
        {sweep && <SweepView sweep={sweep} sweeps={sweeps} curves={curves} />}
        <JobTable table={jobs} />
      </Section>
      <div class="columns">
        <Section title="Workers">
          <Workers frame={frame} series={seriesOf(WORKERS_SERIES)} />
        </Section>
        <Section title="Events">
          <EventFeed events={events} range={range} />
        </Section>
      </div>
    </main>
  );
}

/** The shortest range is for watching things happen, so its charts begin at the first sample and not at empty minutes. */
function seriesIn({ nowMs, rangeMs, stepMs }: Frame, samples: readonly Sample[]): Series {
  const spanMs = rangeMs === SHORTEST_RANGE.spanMs ? LEAST_SPAN_MS : rangeMs;
  return { samples, stepMs, fromMs: Math.min(samples[0]?.atMs ?? nowMs, nowMs - spanMs), toMs: nowMs };
}

render(<Dashboard />, document.body);
