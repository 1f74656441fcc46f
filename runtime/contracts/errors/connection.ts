import { troupeError } from "./errors";

export function runtimeStopped(): Error {
  return troupeError("RUNTIME_STOPPED", "The Troupe runtime was stopped. The next request starts it again.");
}

export function clientClosed(): Error {
  return troupeError("CLOSED", "This connection to Troupe has been closed. Call connect() for a new one.");
}
