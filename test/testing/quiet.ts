import { mock } from "node:test";

/** Hosts log what a hook throws, which these tests provoke on purpose. */
export function silenceLogs(): void {
  beforeEach(() => {
    mock.method(console, "error", () => {});
    mock.method(console, "warn", () => {});
  });
  afterEach(() => mock.restoreAll());
}
