// Names and text from a CRD are a stranger's words. These keep them from acting on a terminal or a reader.

const CONTROLS = /[\p{Cc}\p{Cs}\p{Bidi_Control}\u2028\u2029]/gu;

/** One line of printable text: control characters are spelled out. */
export function plain(text: string): string {
  return text.replace(CONTROLS, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** `plain`, cut to a length. The middle goes, since a path is told apart by its end. */
export function clip(text: string, max: number): string {
  const cut = (line: string): string => {
    if (line.length <= max) return line;
    const half = Math.floor((max - 3) / 2);
    // A cut may leave half of a surrogate pair.
    return `${line.slice(0, half)}...${line.slice(-half)}`.replace(/\p{Cs}/gu, '');
  };
  return cut(plain(cut(text)));
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}
