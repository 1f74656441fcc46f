import type { FromDashboard } from "../runtime/protocol/dashboard";

declare function acquireVsCodeApi(): { postMessage(message: FromDashboard): void };

const api = acquireVsCodeApi();

/** The dashboard's only way out. */
export function tell(message: FromDashboard): void {
  api.postMessage(message);
}
