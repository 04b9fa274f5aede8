"use strict";

const { configs } = require("@eslint/js");

module.exports = [
  { ignores: ["target/"] },
  configs.recommended,
  {
    // The page's scripts share one scope. tsc knows it, and so checks their names.
    files: ["**/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" },
  },
];
