// What the command line and the editor share in their work on batchers.

export { Batchers } from "../batchers/batchers";
export { RowAdder } from "../batchers/row-adder";
export { describeJsonChanges, gathered, jsonLinesOf, jsonPartsOf, saveJsonLines } from "../batchers/row-json";
