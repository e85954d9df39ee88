import { execFileSync } from 'node:child_process';
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { build, type BuildOptions, type Plugin } from 'esbuild';

const inputs: string[] = [];

// Libraries are bundled too: loading them file by file is most of the start-up time, and client-node's
// generated API, which is never called, would be most of the memory.
async function bundle(options: BuildOptions) {
  const { metafile } = await build({
    ...options,
    outdir: 'dist',
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    // Only node-fetch asks for it, for a URL class that Node has, and its tables are a third of the cluster client.
    alias: { 'whatwg-url': 'node:url' },
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    // Bundled CommonJS calls require() for Node's own modules.
    banner: {
      js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
    },
    metafile: true,
    logLevel: 'warning',
  });
  inputs.push(...Object.keys(metafile.inputs));
}

/** The source files that are loaded on demand, by the names of their bundles. */
const onDemand: Record<string, string> = {};
const leaveOnDemand: Plugin = {
  name: 'leave-on-demand',
  setup: (bundler) =>
    bundler.onResolve({ filter: /\.ts$/ }, ({ kind, path, resolveDir }) => {
      if (kind !== 'dynamic-import') return undefined;
      const file = resolve(resolveDir, path);
      const name = relative('src', file).replace(/\.ts$/, '').replace(/[\\/]/g, '-');
      onDemand[name] = file;
      return { path: `./${name}.js`, external: true };
    }),
};

rmSync('dist', { recursive: true, force: true });
// Start-up is most of what a small `diff` takes, so it and the entry are one file each. The rest share chunks.
const whole = { 'crd-guard': 'src/cli/main.ts', 'commands-diff': 'src/commands/diff.ts' };
await bundle({ entryPoints: whole, plugins: [leaveOnDemand], minifyIdentifiers: true });
const shared = Object.entries(onDemand).filter(([name]) => !(name in whole));
await bundle({ entryPoints: { ...Object.fromEntries(shared), index: 'src/index.ts' }, splitting: true });
// The library's public types lie in two files, and their declarations need no other.
const declarations = [
  '--ignoreConfig',
  '--declaration',
  '--emitDeclarationOnly',
  '--noCheck',
  '--noResolve',
  '--outDir',
  'dist',
];
execFileSync(
  process.execPath,
  ['node_modules/typescript/bin/tsc', ...declarations, 'src/index.ts', 'src/report/types.ts'],
  { stdio: 'inherit' },
);
copyFileSync('src/policy/policy.schema.json', 'dist/policy.schema.json');

// The libraries' licences must travel with their code.
const libraries = new Set(inputs.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
const notices = [...libraries].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
  const files = readdirSync(folder).filter((file) => /^(licen[sc]e|notice)/i.test(file));
  return [
    `${name} ${version} (${license})`,
    ...files.map((file) => readFileSync(`${folder}/${file}`, 'utf8')),
  ].join('\n\n');
});
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', notices.join(`\n${'='.repeat(80)}\n`));
