import { readdirSync, readFileSync } from 'node:fs';

/** The C++ files under a folder, at any depth. */
export function sourcesUnder(folder) {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = `${folder}/${entry.name}`;
    if (entry.isDirectory()) return sourcesUnder(path);
    return /\.[ch]pp$/.test(path) ? [path] : [];
  });
}

/** What a file includes, as it is written between the quotes or brackets. */
export function includesOf(file) {
  return [...readFileSync(file, 'utf8').matchAll(/^\s*#\s*include\s*["<](.*?)[">]/gm)].map(([, name]) => name);
}
