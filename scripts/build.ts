import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

rmSync('dist', { recursive: true, force: true });
// Libraries are bundled too, and split by command: loading them file by file is most of the start-up time,
// and client-node's generated API, which is never called, would be most of the memory.
const { metafile } = await build({
  entryPoints: { 'crd-guard': 'src/cli/main.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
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
copyFileSync('src/policy/policy.schema.json', 'dist/policy.schema.json');

// The libraries' licences must travel with their code.
const libraries = new Set(
  Object.keys(metafile.inputs).flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []),
);
const notices = [...libraries].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
  const files = readdirSync(folder).filter((file) => /^(licen[sc]e|notice)/i.test(file));
  return [
    `${name} ${version} (${license})`,
    ...files.map((file) => readFileSync(`${folder}/${file}`, 'utf8')),
  ].join('\n\n');
});
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', notices.join(`\n${'='.repeat(80)}\n`));
