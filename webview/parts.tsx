import type { ComponentChildren, JSX } from "preact";
import type { DashboardAction } from "../runtime/contracts/dashboard/messages";
import { type ShownState, stateLabel, type Tone, toneOf } from "../runtime/views/states";
import { tell } from "./host";

const ACTION_NAMES: Record<DashboardAction, string> = {
  open: "Open",
  source: "Source",
  logs: "Logs",
  debug: "Debug",
  report: "Report",
  peek: "Look Inside",
  addRows: "Add Rows",
  failedBatches: "Set-Aside Batches",
  cancel: "Cancel",
  retry: "Retry Failed",
};

/** The class in dashboard.css that colours each tone. */
const TONE_CLASSES: Record<Tone, string> = {
  good: "good",
  busy: "busy",
  waiting: "off",
  off: "off",
  warning: "yellow",
  bad: "bad",
};

interface SectionProps {
  readonly title: string;
  readonly isEmpty?: boolean;
  readonly children: ComponentChildren;
}

/** A section is left out, title and all, while it is empty. */
export function Section({ title, isEmpty = false, children }: SectionProps): JSX.Element | null {
  if (isEmpty) return null;
  return (
    <section aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

export function StateWord({ state, tone }: { state: ShownState; tone: Tone }): JSX.Element {
  return <span class={`state ${TONE_CLASSES[tone]}`}>{stateLabel(state)}</span>;
}

/** A thing that does its work is not green while it needs attention. */
export function toneWithCaution(state: ShownState, needsAttention: boolean): Tone {
  const tone = toneOf(state);
  return tone === "good" && needsAttention ? "warning" : tone;
}

/** A thing's name, which leads to its failure if it has one, and otherwise to its source. */
export function Name({ row, name }: { row: string; name: string }): JSX.Element {
  return (
    <button class="name" onClick={() => tell({ kind: "act", action: "open", row })}>
      {name}
    </button>
  );
}

interface ActionsProps {
  /** The id of the thing's row in the tree. */
  readonly row: string;
  /** The thing's name, by which a screen reader tells equal buttons apart. */
  readonly name: string;
  readonly actions: readonly DashboardAction[];
}

/** The buttons that lead to a thing's source, log, report or debugger. */
export function Actions({ row, name, actions }: ActionsProps): JSX.Element {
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

/** A bar that is filled by `share`. Screen readers skip it, because a figure beside it says the same. */
export function Meter({ share }: { share: number }): JSX.Element {
  return (
    <span class="meter" aria-hidden="true">
      <span style={{ width: `${Math.round(100 * Math.min(1, share || 0))}%` }} />
    </span>
  );
}
