const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
  { ignores: ['build/'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
];
