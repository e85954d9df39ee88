import type { Message } from '../../rules/messages/index.ts';

/** The words for each key of some messages. `word` words a message that another holds. */
export type Wording<M extends Message> = {
  [Key in M['key']]: (message: Extract<M, { key: Key }>, word: (nested: Message) => string) => string;
};
