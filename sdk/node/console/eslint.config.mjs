// For the console's pages, which borrow this package's tools. lint.sh runs it.
import js from "@eslint/js";
import { defineConfig } from "eslint/config";

const PARSE_MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

export default defineConfig(js.configs.recommended, {
  rules: {
    // TypeScript knows the browser's globals, and checks this.
    "no-undef": "off",
    "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
    eqeqeq: "error",
    "prefer-const": "error",
    "no-eval": "error",
    "no-restricted-properties": [
      "error",
      ...PARSE_MARKUP.map((property) => ({ property, message: "Build elements with h()." })),
    ],
  },
});
