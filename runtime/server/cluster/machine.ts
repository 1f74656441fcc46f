import { readdirSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import { type Resources, withoutZeros } from "../../contracts/cluster/resources";

/** What this process may use of the machine that it runs on. */
export function thisMachine(): { resources: Resources; gpuIds: string[] } {
  const gpuIds = process.env.CUDA_VISIBLE_DEVICES?.split(",").filter((id) => id && id !== "-1") ?? nvidiaDevices();
  const memory = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return { resources: withoutZeros({ CPU: availableParallelism(), GPU: gpuIds.length, memory }), gpuIds };
}

function nvidiaDevices(): string[] {
  if (process.platform !== "linux") return [];
  return readdirSync("/dev")
    .filter((name) => /^nvidia\d+$/.test(name))
    .map((_, index) => String(index));
}
