import { useState } from "preact/hooks";
import type { FromDashboard } from "../runtime/contracts/dashboard/messages";

declare function acquireVsCodeApi(): {
  postMessage(message: FromDashboard): void;
  getState(): Record<string, unknown> | undefined;
  setState(state: Record<string, unknown>): void;
};

const api = acquireVsCodeApi();

/** The dashboard's only way out. */
export function tell(message: FromDashboard): void {
  api.postMessage(message);
}

/** Like `useState`, for a choice of the user's that is to outlast the page, which is discarded whenever it is hidden. */
export function useKept<T>(key: string, initial: T): [T, (value: T) => void] {
  const [value, set] = useState((api.getState()?.[key] as T | undefined) ?? initial);
  const keep = (next: T): void => {
    api.setState({ ...api.getState(), [key]: next });
    set(next);
  };
  return [value, keep];
}
