import type { JSX } from "preact";
import type { DashboardAction } from "../runtime/contracts/dashboard/messages";
import { tell } from "./host";

const ACTION_NAMES: Record<DashboardAction, string> = {
  source: "Source",
  logs: "Logs",
  debug: "Debug",
  report: "Report",
};

/** It is left out while it has nothing in it. */
export function Section({ title, children }: { title: string; children: JSX.Element[] }): JSX.Element | null {
  if (children.length === 0) return null;
  return (
    <section aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

/** The state is spelled out as well as coloured. */
export function StateWord({ state }: { state: string }): JSX.Element {
  const tone = /^(HEALTHY|DONE)$/.test(state)
    ? "good"
    : /FAILED|UNHEALTHY|TIMEOUT/.test(state)
      ? "bad"
      : /CANCELLED|QUEUED/.test(state)
        ? "off"
        : "busy";
  return <span class={`state ${tone}`}>{state.toLowerCase().replaceAll("_", " ")}</span>;
}

/** The ways from a row to its source, log, report or debugger. `name` says whose they are, for a screen reader. */
export function Actions({
  row,
  name,
  actions,
}: {
  row: string;
  name: string;
  actions: DashboardAction[];
}): JSX.Element {
  return (
    <span class="actions">
      {actions.map((action) => (
        <button
          key={action}
          aria-label={`${ACTION_NAMES[action]}: ${name}`}
          onClick={() => tell({ kind: "act", action, row })}
        >
          {ACTION_NAMES[action]}
        </button>
      ))}
    </span>
  );
}

/** A bar beside a figure that says the same. */
export function Meter({ share }: { share: number }): JSX.Element {
  return (
    <span class="meter" aria-hidden="true">
      <span style={{ width: `${Math.round(100 * Math.min(1, share || 0))}%` }} />
    </span>
  );
}
