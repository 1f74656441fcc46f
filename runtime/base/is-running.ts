/** Whether this user has a process of that id. It may be a later one that has got the same id. */
export function isRunning(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch {
    return false;
  }
}
