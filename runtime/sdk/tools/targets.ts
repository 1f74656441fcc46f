export { addLoadedModule } from "../loaded-modules";
export { setTargetInspector, type TargetInspector } from "../targets";
