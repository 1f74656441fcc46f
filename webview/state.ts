import type { RuntimeEvent, Sample } from "../runtime/contracts/dashboard/activity";
import type { Frame, ToDashboard } from "../runtime/contracts/dashboard/messages";
import type { Curves, Sweep } from "../runtime/contracts/dashboard/sweep";

/** All that the page knows, built up from the extension's messages. */
export interface DashboardState {
  /** Why there is nothing to show. */
  readonly offline?: Extract<ToDashboard, { kind: "offline" }>;
  readonly frame?: Frame;
  /** The samples of the frame's range, by the name of their series. */
  readonly history: ReadonlyMap<string, readonly Sample[]>;
  /** The events of the frame's range, the newest first. */
  readonly events: readonly RuntimeEvent[];
  readonly sweep: Sweep | null;
  /** The curves of the sweep that the page has last asked for. */
  readonly curves?: Curves | undefined;
}

export const EMPTY: DashboardState = { history: new Map(), events: [], sweep: null };

export function nextState(state: DashboardState, message: ToDashboard): DashboardState {
  if (message.kind === "offline") return { ...EMPTY, offline: message };
  if (message.kind === "sweep") {
    const kept = message.isFirst ? EMPTY : state;
    return { ...state, sweep: message.sweep && joined(kept.sweep, message.sweep), curves: kept.curves };
  }
  if (message.kind === "curves") return { ...state, curves: message.curves };
  const { frame, isFirst } = message;
  const before = isFirst ? EMPTY : state;
  const startMs = frame.nowMs - frame.rangeMs;
  const series = frame.samples.map(([name, added]): [string, Sample[]] => {
    const replacedFromMs = added[0]?.atMs ?? Infinity;
    const isKept = ({ atMs }: Sample): boolean => atMs + frame.stepMs > startMs && atMs < replacedFromMs;
    return [name, [...(before.history.get(name) ?? []).filter(isKept), ...added]];
  });
  const events = [...frame.events.toReversed(), ...before.events].filter(({ atMs }) => atMs >= startMs);
  return { frame, history: new Map(series), events, sweep: state.sweep, curves: state.curves };
}

/** Lays new and changed rows over the rows that the page has, in the order of the jobs. */
function joined(before: Sweep | null, sweep: Sweep): Sweep {
  const rows = new Map([...(before?.rows ?? []), ...sweep.rows].map((row) => [row.id, row]));
  return { ...sweep, rows: [...rows.values()].sort((a, b) => a.index - b.index) };
}
