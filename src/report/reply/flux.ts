/** With `force`, Flux deletes a CRD whose denial has either phrase, and CRDs' own rules often use them. */
export function withoutFluxTriggers(message: string): string {
  return message.replace(/(?:is\s)?immutable(?:\sfield)?/gi, (phrase) => phrase.replace(/\s/g, '-'));
}
