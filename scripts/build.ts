import { copyFileSync, readFileSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8')) as {
  dependencies: Record<string, string>;
};

// Start-up is dominated by loading these, so they are inlined and tree-shaken. The rest load from node_modules.
const INLINED = ['@exodus/bytes', 'commander', 'js-yaml', 'semver'];

rmSync('dist', { recursive: true, force: true });
await build({
  entryPoints: { 'crd-guard': 'src/cli/main.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  external: Object.keys(dependencies).filter((name) => !INLINED.includes(name)),
  // Inlined CommonJS calls require() for Node's own modules.
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
  logLevel: 'warning',
});
copyFileSync('src/policy/policy.schema.json', 'dist/policy.schema.json');
