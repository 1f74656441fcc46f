/** Ends this process, and all that it started, because the runtime that owns it is gone. */
export function endWithSupervisor(): void {
  // Workers lead their own process groups. Windows has none, and ends a runtime's children together with it.
  if (process.platform !== "win32") process.kill(-process.pid, "SIGKILL");
  process.exit(1);
}
