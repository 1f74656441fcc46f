import { useState } from "preact/hooks";
import type { FromDashboard } from "../runtime/contracts/dashboard/messages";

declare function acquireVsCodeApi(): {
  postMessage(message: FromDashboard): void;
  getState(): Record<string, unknown> | undefined;
  setState(state: Record<string, unknown>): void;
};

const api = acquireVsCodeApi();

/** Sends a message to the extension, which is the page's only way to reach anything outside itself. */
export function tell(message: FromDashboard): void {
  api.postMessage(message);
}

/** Like `useState`, but the value outlasts the page, which the editor discards whenever its tab is hidden. */
export function useKept<T>(key: string, initial: T): [T, (value: T) => void] {
  const [value, set] = useState((api.getState()?.[key] as T | undefined) ?? initial);
  const keep = (next: T): void => {
    api.setState({ ...api.getState(), [key]: next });
    set(next);
  };
  return [value, keep];
}
