import { readdirSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import { type Resources, withoutZeros } from "../../contracts/cluster/resources";

/** What this process may use of the machine that it runs on. In a container, that can be less than the machine has. */
export function thisMachine(): { resources: Resources; gpuIds: string[] } {
  const gpuIds = visibleGpuIds();
  const memory = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return { resources: withoutZeros({ CPU: availableParallelism(), GPU: gpuIds.length, memory }), gpuIds };
}

function visibleGpuIds(): string[] {
  const listed = process.env.CUDA_VISIBLE_DEVICES;
  // CUDA takes "-1" to mean no device.
  if (listed !== undefined) return listed.split(",").filter((id) => id && id !== "-1");
  if (process.platform !== "linux") return [];
  // CUDA numbers the devices that it finds from 0, whatever their files are called.
  const devices = readdirSync("/dev").filter((name) => /^nvidia\d+$/.test(name));
  return devices.map((_, index) => String(index));
}
