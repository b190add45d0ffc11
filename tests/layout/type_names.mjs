// Fails if two files define a type of one name. The linker would silently keep the
// inline functions of only one of them.
// Usage: type_names.mjs FILE...
import { readFileSync } from 'node:fs';

const OPENING = /^namespace ?([\w:]*) \{$/;
const DEFINITION = /^(?:struct|class|enum class) (\w+)(?: final)? [:{]/;

const files = new Map();
for (const file of process.argv.slice(2)) {
  const namespaces = [];
  for (const line of readFileSync(file, 'utf8').split('\n')) {
    if (OPENING.test(line)) namespaces.push(OPENING.exec(line)[1]);
    if (line.startsWith('}  // namespace')) namespaces.pop();
    if (!DEFINITION.test(line) || namespaces.includes('')) continue;
    const name = [...namespaces, DEFINITION.exec(line)[1]].join('::');
    if (files.has(name)) {
      console.error(`${name} is defined in ${files.get(name)} and in ${file}; rename one`);
      process.exitCode = 1;
    }
    files.set(name, file);
  }
}
