// The state of the one evaluation in progress. Evaluation is synchronous, so there is never a second.

/** A step is about one operator on small values. This many take some 25 ms. */
const BUDGET = 1_000_000;
const THROW_STEPS = 200;

// Thrown as they are: a new Error would record a stack each time.
/** The API server would report an error here, and reject the object unless `&&` or `||` absorbs it. */
export const FAILURE = new Error('evaluation error');
/** The value here could be anything. */
export const UNKNOWN = new Error('unknown value');
const BUDGET_SPENT = new Error('it is too costly');

let remaining = BUDGET;
const dynamicValues = new Set<unknown>();
const results = new Map<unknown, Map<string, unknown>>();

export function resetEvaluation(): void {
  remaining = BUDGET;
  if (dynamicValues.size > 0) dynamicValues.clear();
  if (results.size > 0) results.clear();
}

/** Call before the work, so that work past the budget never starts. */
export function spend(steps: number): void {
  remaining -= steps;
  if (remaining < 0) throw BUDGET_SPENT;
}

export function fail(): never {
  spend(THROW_STEPS);
  throw FAILURE;
}

export function unknown(): never {
  spend(THROW_STEPS);
  throw UNKNOWN;
}

/** Notes a value whose type the API server's checker cannot know: int-or-string, or `dyn()`. */
export function dynamic<T>(value: T): T {
  spend(4);
  dynamicValues.add(value);
  return value;
}

/**
 * Operands of the wrong type. With only static types in play, the API server either has an overload that we lack
 * or refuses the rule, and neither says anything about the object.
 */
export function typeMismatch(operands: unknown[]): never {
  return operands.some((operand) => dynamicValues.has(operand)) ? fail() : unknown();
}

/** Charges for parsing a text once an evaluation, since quadratic rules parse the same items over and over. */
export function parsedOnce<T>(
  parse: (text: string) => T,
  steps = 150,
  stepsPerCharacter = 8,
): (text: string) => T {
  return (text) => {
    let known = results.get(parse) as Map<string, T> | undefined;
    if (!known) results.set(parse, (known = new Map()));
    if (!known.has(text)) {
      spend(steps + text.length * stepsPerCharacter);
      known.set(text, parse(text));
    }
    return known.get(text) as T;
  };
}
