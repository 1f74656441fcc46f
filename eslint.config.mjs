import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import ts from "typescript-eslint";

// Idioms that save a line and cost the reader a second look.
const ONE_THING_A_STATEMENT = [
  {
    selector: "VariableDeclarator[id.type='ArrayPattern'][init.type='ArrayExpression']",
    message: "Declare one variable a statement.",
  },
  {
    selector: "AssignmentExpression[left.type='ArrayPattern'][right.type='ArrayExpression']",
    message: "Assign one variable a statement.",
  },
  { selector: "ObjectExpression > SpreadElement > ObjectExpression", message: "List the properties themselves." },
  {
    selector: ":not(ExpressionStatement, ForStatement) > AssignmentExpression",
    message: "Give the assignment a statement of its own.",
  },
  { selector: "ForStatement > AssignmentExpression.test", message: "Give the assignment a statement of its own." },
  { selector: "ReturnStatement > UnaryExpression[operator='void']", message: "Make the call, and then return." },
];

export default defineConfig(
  { ignores: ["dist/", "**/.troupe/", ".vscode-test/", "test/release/format-*/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ["**/*.ts", "**/*.tsx"],
    extends: [ts.configs.strictTypeChecked, ts.configs.stylisticTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreUsingDeclarations: true }],
      // An early `return this.flush()` and a one-line callback read better than the braces that this rule asks for.
      "@typescript-eslint/no-confusing-void-expression": "off",
      // The editor's API declares Disposable as a class and takes any object with a dispose method for one.
      "@typescript-eslint/no-unsafe-class-instance-assignment": "off",
      // There are no enums, and looking for them takes an eighth of the linter's time.
      "@typescript-eslint/no-unsafe-enum-assignment": "off",
      "@typescript-eslint/no-meaningless-void-operator": "off",
      // It asks for `!`, which another rule forbids; `as T` is the form that shows in a review.
      "@typescript-eslint/non-nullable-type-assertion-style": "off",
      // What user code threw is passed on as it is, whether or not it is an Error.
      "@typescript-eslint/prefer-promise-reject-errors": ["error", { allowThrowingUnknown: true }],
      "@typescript-eslint/prefer-nullish-coalescing": ["error", { ignorePrimitives: { string: true, boolean: true } }],
    },
  },
  {
    files: ["runtime/**/*.ts", "extension/**/*.ts", "webview/**/*.{ts,tsx}"],
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "no-restricted-syntax": ["error", ...ONE_THING_A_STATEMENT],
      "no-nested-ternary": "error",
      "no-sequences": "error",
      "one-var": ["error", "never"],
      curly: ["error", "multi-line"],
    },
  },
  {
    files: ["runtime/**/*.ts", "webview/**/*.{ts,tsx}"],
    rules: { "no-restricted-imports": ["error", { name: "vscode", message: "Only extension/ imports vscode." }] },
  },
  {
    // Tests and examples need no annotations, so their values are often untyped. Promises are still checked.
    files: ["test/**/*.ts", "examples/**/*.ts"],
    extends: [ts.configs.disableTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/no-floating-promises": "error",
      "@typescript-eslint/no-non-null-assertion": "off",
      "@typescript-eslint/no-explicit-any": "off",
      "@typescript-eslint/no-empty-function": "off",
      "@typescript-eslint/no-extraneous-class": "off",
    },
  },
);
