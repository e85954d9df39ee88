function weightedSum(digits: string, term: (digit: number, position: number) => number): number {
  return digits.split('').reduce((sum, digit, i) => sum + term(digit === 'X' ? 10 : Number(digit), i), 0);
}

function withoutSeparators(text: string): string {
  return text.replace(/[\t\n\f\r -]+/g, '');
}

export function isIsbn10(text: string): boolean {
  const digits = withoutSeparators(text);
  return /^\d{9}[\dX]$/.test(digits) && weightedSum(digits, (digit, i) => digit * (i + 1)) % 11 === 0;
}

export function isIsbn13(text: string): boolean {
  const digits = withoutSeparators(text);
  return /^\d{13}$/.test(digits) && weightedSum(digits, (digit, i) => digit * (i % 2 ? 3 : 1)) % 10 === 0;
}

const CARD_NUMBERS = [
  /^4(?:\d{12}|\d{15})$/,
  /^5[1-5]\d{14}$/,
  /^6(?:011|5\d\d)\d{12}$/,
  /^3[47]\d{13}$/,
  /^3(?:0[0-5]|[68]\d)\d{11}$/,
  /^(?:2131|1800|35\d{3})\d{11}$/,
];

export function isCreditCard(text: string): boolean {
  const digits = text.replace(/\D+/g, '');
  const luhn = (digit: number, i: number): number =>
    (digits.length - i) % 2 ? digit : digit * 2 - (digit > 4 ? 9 : 0);
  return CARD_NUMBERS.some((issuer) => issuer.test(digits)) && weightedSum(digits, luhn) % 10 === 0;
}
