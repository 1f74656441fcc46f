import { type JSX, render } from "preact";
import { useEffect, useReducer } from "preact/hooks";
import type { ToDashboard } from "../runtime/contracts/dashboard/messages";
import { rowId } from "../runtime/views/row-ids";
import type { Series } from "./chart";
import { Deployment } from "./deployment";
import { EventFeed } from "./event-feed";
import { tell, useKept } from "./host";
import { JobTimeline } from "./job-timeline";
import { Section } from "./parts";
import { Pipeline } from "./pipeline";
import { EMPTY, nextState } from "./state";
import { SweepTable } from "./sweep-table";
import { Workers } from "./workers";

function Dashboard(): JSX.Element {
  const [{ offline, frame, history, events, sweep }, receive] = useReducer(nextState, EMPTY);
  useEffect(() => {
    window.addEventListener("message", ({ data }: MessageEvent<ToDashboard>) => receive(data));
    tell({ kind: "ready" });
  }, []);
  const [scrolledY, keepScroll] = useKept("scroll", 0);
  useEffect(() => window.addEventListener("scrollend", () => keepScroll(window.scrollY)), []);
  // The scroll position can be restored only once the page has its height, which the first frame and the sweep give it.
  useEffect(() => window.scrollTo(0, scrolledY), [frame === undefined, sweep === null]);

  if (!frame) {
    return (
      <div class="notice" role="status">
        <p>{offline ?? "Loading…"}</p>
        {offline !== undefined && (
          <button class="primary" onClick={() => tell({ kind: "start" })}>
            Start Runtime
          </button>
        )}
      </div>
    );
  }
  const { nowMs, deployments, pipelines, jobs, sweeps } = frame;
  const seriesOf = (row: string): Series => ({ samples: history.get(row) ?? [], nowMs });
  return (
    <main>
      {deployments.length + pipelines.length + jobs.length === 0 && (
        <p class="hint">Deploy a service, or run a pipeline or a job, and its charts appear here.</p>
      )}
      <Section title="Deployments">
        {deployments.map((card) => (
          <Deployment key={card.row} card={card} series={seriesOf(card.row)} />
        ))}
      </Section>
      <Section title="Pipelines">
        {pipelines.map((pipeline) => (
          <Pipeline key={pipeline.id} pipeline={pipeline} series={seriesOf(rowId.pipeline(pipeline.id))} />
        ))}
      </Section>
      <Section title="Jobs">
        {[
          ...(jobs.length > 0 ? [<JobTimeline key="timeline" jobs={jobs} nowMs={nowMs} />] : []),
          ...(sweep ? [<SweepTable key="sweep" sweep={sweep} sweeps={sweeps} />] : []),
        ]}
      </Section>
      <div class="columns">
        <Section title="Workers">{[<Workers key="workers" frame={frame} series={seriesOf("workers")} />]}</Section>
        <Section title="Events">{[<EventFeed key="events" events={events} />]}</Section>
      </div>
    </main>
  );
}

render(<Dashboard />, document.body);
