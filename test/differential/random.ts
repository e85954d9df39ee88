export type Random = ReturnType<typeof seededRandom>;

/** A linear congruential generator: the same seed gives the same cases everywhere. */
export function seededRandom(seed: number) {
  let state = Math.imul(seed, 0x9e3779b1) >>> 0;
  const next = () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  const below = (limit: number) => Math.floor(next() * limit);
  const chance = (probability: number) => next() < probability;
  return {
    below,
    chance,
    pick: <T>(options: readonly T[]): T => options[below(options.length)]!,
    some: <T>(options: readonly T[], probability = 0.5): T[] => options.filter(() => chance(probability)),
  };
}
