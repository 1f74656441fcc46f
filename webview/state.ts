import {
  type Frame,
  HISTORY_MS,
  MAX_EVENTS,
  type RuntimeEvent,
  type Sample,
  type Sweep,
  type ToDashboard,
} from "../runtime/contracts/dashboard/messages";

/** All that the page knows, built up from the extension's messages. */
export interface DashboardState {
  /** Why there is nothing to show. */
  readonly offline?: string;
  readonly frame?: Frame;
  /** The samples of the last `HISTORY_MS`, by the id of their row. */
  readonly history: ReadonlyMap<string, readonly Sample[]>;
  /** The newest first. */
  readonly events: readonly RuntimeEvent[];
  readonly sweep: Sweep | null;
}

export const EMPTY: DashboardState = { history: new Map(), events: [], sweep: null };

export function nextState(state: DashboardState, message: ToDashboard): DashboardState {
  if (message.kind === "offline") return { ...EMPTY, offline: message.reason };
  if (message.kind === "sweep") return { ...state, sweep: message.sweep && joined(state.sweep, message.sweep) };
  const { frame, isFirst } = message;
  const before = isFirst ? EMPTY : state;
  const series = frame.samples.map(([row, added]): [string, Sample[]] => {
    const kept = (before.history.get(row) ?? []).filter(({ atMs }) => frame.nowMs - atMs <= HISTORY_MS);
    return [row, [...kept, ...added]];
  });
  const events = [...frame.events.toReversed(), ...before.events].slice(0, MAX_EVENTS);
  return { frame, history: new Map(series), events, sweep: before.sweep };
}

/** Lays new and changed rows over the rows that the page has of the same sweep. A changed row keeps its position. */
function joined(before: Sweep | null, { id, rows }: Sweep): Sweep {
  const all = [...(before?.id === id ? before.rows : []), ...rows];
  return { id, rows: [...new Map(all.map((row) => [row.id, row])).values()] };
}
