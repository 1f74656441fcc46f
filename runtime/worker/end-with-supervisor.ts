import { systemClock } from "../base/clock";
import { isSameHost, thisHost } from "../storage/lock/host-identity";
import { Lease, LEASE_MS, setLeaseOfProcess } from "../storage/lock/lease";
import { LockFolder } from "../storage/lock/lock-folder";

/** Ends this process, and all that it started, because the runtime that owns it is gone. */
export function endWithSupervisor(): never {
  // Workers lead their own process groups. Windows has none, and ends a runtime's children together with it.
  if (process.platform !== "win32") process.kill(-process.pid, "SIGKILL");
  process.exit(1);
}

/**
 * Makes this process end once its runtime has lost the state folder to another. The runtime cannot be relied on for that,
 * since it may be frozen. This is only for a process that the runtime itself has started.
 */
export function endWithLock(stateFolder: string): void {
  const folder = new LockFolder(stateFolder);
  const claim = folder.latest();
  const holder = claim?.holder;
  // If this process was frozen as it started, the latest claim may be that of another host already.
  if (holder && holder.pid !== process.ppid && !isSameHost(holder.host, thisHost())) endWithSupervisor();
  const lease = new Lease(folder, { number: claim?.number ?? 0, id: holder?.id }, systemClock, endWithSupervisor);
  setLeaseOfProcess(lease);
  // A process that writes nothing must not go on answering from old state. The timer must not keep a job's runner alive,
  // which a clock's timer would.
  setInterval(() => lease.renew(), LEASE_MS).unref();
}
