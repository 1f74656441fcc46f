// What the command line and the editor share in their work on batchers.

export { syncFolder } from "../../storage/atomic-file";
export { Batchers } from "../batchers/batchers";
export { RowAdder } from "../batchers/row-adder";
export { describeJsonChanges, gathered, jsonLinesOf, jsonPartsOf } from "../batchers/row-json";
