import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["bin/", "dist/", ".tools/", "**/testdata/", "**/vendor/"] },
  js.configs.recommended,
  {
    files: ["internal/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      // File names come from anyone, so nothing may parse a string as markup.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Build elements and set textContent.",
        })),
      ],
    },
  },
];
