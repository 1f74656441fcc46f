import type { debugMethods } from "../../contracts/debug/methods";
import type { Feature } from "../feature";
import type { Services } from "../services";

/** The editor's watches, through which it attaches a debugger to workers and jobs. */
export function debugFeature({ debuggers, supervisor }: Services): Feature<typeof debugMethods> {
  return {
    handlers: {
      "debug.begin": (request, session) => debuggers.begin(request, session, supervisor.living()),
      "debug.next": ({ watch }) => debuggers.get(watch).next(),
      "debug.ready": ({ watch, pid }) => debuggers.get(watch).ready(pid),
      "debug.left": ({ watch, pid }) => debuggers.get(watch).left(pid),
      "debug.end": ({ watch }) => debuggers.end(watch),
    },
  };
}
