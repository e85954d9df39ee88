/** Where long work says how it is going. */
export interface Progress {
  /** Replaces the last update. Cheap enough to call for every object. */
  update(text: string): void;
  /** A line that stays. */
  note(text: string): void;
}

export const NO_PROGRESS: Progress = { update() {}, note() {} };
