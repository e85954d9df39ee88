import { expect, test } from 'vitest';
import { proxyFor } from '../../src/kube/proxy.ts';

const PROXY = 'http://proxy.example:3128';

test.each([
  ['https://192.0.2.1', '192.0.2.0/24', false],
  ['https://192.0.3.1', '192.0.2.0/24', true],
  ['https://192.0.2.1', '192.0.2.0/99, ::/0', true],
  ['https://[2001:db8::1]:6443', 'other, 2001:DB8::/32', false],
  ['https://[2001:db8::1]:6443', '2001:db8:0::1', false],
  ['https://[2001:db8::1]:6443', '[2001:db8::1]:443', true],
  ['https://192.0.2.1', '192.0.2.1:443', false],
  ['https://192.0.2.1', '2.1', true],
  ['https://api.example.com', 'example.com', false],
  ['https://example.com', 'example.com', false],
  ['https://example.com', '.example.com', true],
  ['https://api.example.com', '*.example.com', false],
  ['https://myexample.com', 'example.com', true],
  ['https://example.com', 'other,*', false],
  ['https://example.com', ',', true],
  ['https://localhost:6443', '', false],
  ['https://127.77.0.1', '', false],
  ['https://[::1]', '', false],
])('%s with NO_PROXY=%s is proxied: %s', (server, NO_PROXY, isProxied) => {
  expect(proxyFor(server, { HTTPS_PROXY: PROXY, NO_PROXY })).toBe(isProxied ? PROXY : undefined);
});

test("only the variable of the server's scheme counts, the capitalised one first", () => {
  expect(proxyFor('https://a.example', { HTTP_PROXY: PROXY, ALL_PROXY: PROXY })).toBeUndefined();
  expect(proxyFor('http://a.example', { http_proxy: 'proxy.example:3128' })).toBe(PROXY);
  expect(proxyFor('https://a.example', { https_proxy: 'other', HTTPS_PROXY: PROXY })).toBe(PROXY);
});
