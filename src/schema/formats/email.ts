import { parseAddress } from './ip.ts';

// Go's mail.ParseAddress: one RFC 5322 address, which may have a display name, comments or a group around it.

const SPACE = /[ \t]*/y;
const ATOM = /[\w!#$%&'*+\-/=?^`{|}~.\u0080-\uffff]+/y;
const QUOTED = /"(?:[\t !#-[\]-~\u0080-\uffff]|\\[\t -~\u0080-\uffff])*"/y;
const DOMAIN_LITERAL = /\[[\da-f:.]*\]/iy;
const FOREIGN_ENCODED_WORD = /^=\?(?!(?:utf-8|iso-8859-1|us-ascii)\?)[^?]+\?[bq]\?[^?]*\?=$/i;

class AddressReader {
  private readonly text: string;
  private at = 0;

  constructor(text: string) {
    this.text = text;
  }

  readAll(): boolean {
    return (this.mailbox() || this.group()) && this.comments() && this.at === this.text.length;
  }

  private take(pattern: RegExp): string {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.text)?.[0] ?? '';
    this.at += found.length;
    return found;
  }

  private eat(character: string): boolean {
    if (this.text[this.at] !== character) return false;
    this.at++;
    return true;
  }

  private attempt(read: () => boolean): boolean {
    const start = this.at;
    if (read()) return true;
    this.at = start;
    return false;
  }

  /** Skips spaces and nested comments; false when one is left open. */
  private comments(): boolean {
    for (this.take(SPACE); this.eat('('); this.take(SPACE)) {
      for (let depth = 1; depth > 0;) {
        const character = this.text[this.at++];
        if (character === undefined) return false;
        if (character === '\\') this.at++;
        else if (character === '(') depth++;
        else if (character === ')') depth--;
      }
    }
    return true;
  }

  private dotAtom(): boolean {
    const atom = this.take(ATOM);
    return atom !== '' && !/^\.|\.\.|\.$/.test(atom);
  }

  private bareAddress(): boolean {
    this.take(SPACE);
    const quoted = this.take(QUOTED);
    if (!(quoted ? quoted !== '""' : this.dotAtom()) || !this.eat('@')) return false;
    this.take(SPACE);
    const literal = this.take(DOMAIN_LITERAL);
    return literal ? parseAddress(literal.slice(1, -1)) !== undefined : this.dotAtom();
  }

  private displayName(): boolean {
    this.take(SPACE);
    for (let words = 0; ; words++) {
      const word = this.take(QUOTED) || this.take(ATOM);
      if (word === '' || FOREIGN_ENCODED_WORD.test(word)) return words > 0;
      if (!this.comments()) return false;
    }
  }

  private mailbox(): boolean {
    return (
      this.attempt(() => this.bareAddress()) ||
      this.attempt(() => {
        this.take(SPACE);
        if (this.text[this.at] !== '<' && !this.displayName()) return false;
        return this.eat('<') && this.bareAddress() && this.eat('>');
      })
    );
  }

  private group(): boolean {
    return this.displayName() && this.eat(':') && this.mailbox() && this.comments() && this.eat(';');
  }
}

export function isEmail(text: string): boolean {
  return new AddressReader(text).readAll();
}
