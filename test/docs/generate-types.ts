// Rewrites the options' public interfaces. The build needs them, so this runs before it and generate.ts after it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { REPOSITORY } from "../support/repository";
import { OPTION_TYPES, optionTypes } from "./option-types";

void optionTypes().then((text) => writeFileSync(join(REPOSITORY, OPTION_TYPES), text));
