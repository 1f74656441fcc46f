import type { dashboardMethods } from "../../contracts/dashboard/methods";
import type { Feature } from "../feature";
import type { Services } from "../services";
import { History, type HistorySources } from "./history";

/** The recent figures and events that the dashboard draws. */
export function dashboardFeature(services: Services, sources: HistorySources): Feature<typeof dashboardMethods> {
  const history = new History(sources, services);
  return { handlers: { "dashboard.get": ({ sinceMs }) => history.since(sinceMs) } };
}
