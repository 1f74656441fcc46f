export { Schedules } from "../schedules";
