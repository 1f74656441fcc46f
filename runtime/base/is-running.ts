/** Whether this user has a process with this id. The system reuses ids, so it may not be the process that the caller knew. */
export function isRunning(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch {
    return false;
  }
}
