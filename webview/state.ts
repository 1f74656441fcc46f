import type { RuntimeEvent, Sample } from "../runtime/contracts/dashboard/activity";
import type { Frame, Sweep, ToDashboard } from "../runtime/contracts/dashboard/messages";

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
}

export const EMPTY: DashboardState = { history: new Map(), events: [], sweep: null };

export function nextState(state: DashboardState, message: ToDashboard): DashboardState {
  if (message.kind === "offline") return { ...EMPTY, offline: message };
  if (message.kind === "sweep") {
    return { ...state, sweep: message.sweep && joined(message.isFirst ? null : state.sweep, message.sweep) };
  }
  const { frame, isFirst } = message;
  const before = isFirst ? EMPTY : state;
  const startMs = frame.nowMs - frame.rangeMs;
  const series = frame.samples.map(([name, added]): [string, Sample[]] => {
    const replacedFromMs = added[0]?.atMs ?? Infinity;
    const isKept = ({ atMs }: Sample): boolean => atMs + frame.stepMs > startMs && atMs < replacedFromMs;
    return [name, [...(before.history.get(name) ?? []).filter(isKept), ...added]];
  });
  const events = [...frame.events.toReversed(), ...before.events].filter(({ atMs }) => atMs >= startMs);
  return { frame, history: new Map(series), events, sweep: state.sweep };
}

/** Lays new and changed rows over the rows that the page has. A changed row keeps its position. */
function joined(before: Sweep | null, { id, rows }: Sweep): Sweep {
  const all = [...(before?.rows ?? []), ...rows];
  return { id, rows: [...new Map(all.map((row) => [row.id, row])).values()] };
}
