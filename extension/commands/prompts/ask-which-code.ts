import { type Choice, choose } from "../prompts";

type Code = "current" | "frozen";

interface CodeQuestion {
  /** Continues "since it" and "The code that", as "failed" does. */
  readonly event: string;
  /** What Enter takes. */
  readonly first: Code;
}

/** For something that is to run again, and whose source has been edited meanwhile. */
export function askWhichCode(title: string, { event, first }: CodeQuestion): Promise<Code> {
  const choices: Choice<Code>[] = [
    { label: "The current code", description: "with the same arguments and options", value: "current" },
    { label: `The code that ${event}`, description: "as it was then", value: "frozen" },
  ];
  if (first === "frozen") choices.reverse();
  return choose(title, `The source has been edited since it ${event}. Which code is to run?`, choices);
}
