import { Limiter } from './limiter.ts';

/** A limiter whose places are lent for a time. A task that stalls loses its turn, and goes on beside the others. */
export class Turns {
  private readonly limiter: Limiter;

  constructor(
    places: number,
    private readonly turnMs: number,
  ) {
    this.limiter = new Limiter(places);
  }

  /** Resolves to the function that ends the turn early. It may be called more than once. */
  async take(signal?: AbortSignal): Promise<() => void> {
    let release: (() => void) | undefined = await this.limiter.acquire(signal);
    const end = (): void => {
      clearTimeout(timer);
      release?.();
      release = undefined;
    };
    const timer = setTimeout(end, this.turnMs);
    return end;
  }
}
