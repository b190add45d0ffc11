const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
  { ignores: ['build/'] },
  js.configs.recommended,
  { ignores: ['app/assets/**'], languageOptions: { globals: globals.node } },
  { files: ['app/assets/**/*.js'], languageOptions: { globals: globals.browser } },
];
