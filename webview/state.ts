import {
  type Frame,
  HISTORY_MS,
  MAX_EVENTS,
  type RuntimeEvent,
  type Sample,
  type Sweep,
  type ToDashboard,
} from "../runtime/contracts/dashboard/messages";

export interface State {
  /** Why there is nothing to show. */
  readonly offline?: string;
  readonly frame?: Frame;
  readonly history: ReadonlyMap<string, readonly Sample[]>;
  /** The newest first. */
  readonly events: readonly RuntimeEvent[];
  readonly sweep: Sweep | null;
}

export const EMPTY: State = { history: new Map(), events: [], sweep: null };

export function nextState(state: State, message: ToDashboard): State {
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

function joined(before: Sweep | null, { id, rows }: Sweep): Sweep {
  const all = [...(before?.id === id ? before.rows : []), ...rows];
  return { id, rows: [...new Map(all.map((row) => [row.id, row])).values()] };
}
