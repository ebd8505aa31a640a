import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

export default defineConfig(
  { ignores: ["**/dist", "generated", "test/types.ts"] },
  js.configs.recommended,
  {
    files: ["**/*.mjs"],
    languageOptions: {
      globals: { Buffer: false, console: false, performance: false, process: false },
    },
    rules: { "no-unused-vars": ["error", { varsIgnorePattern: "^_" }] },
  },
  {
    files: ["src/**/*.ts"],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      // `no-base-to-string` stays on, and catches the values that would print badly.
      "@typescript-eslint/restrict-template-expressions": "off",
      // protobufjs decodes nested messages to instances, but declares them as interfaces.
      "@typescript-eslint/no-unsafe-class-instance-assignment": "off",
    },
  },
);
