import js from '@eslint/js';
import globals from 'globals';

const parsesHtml = 'innerHTML|outerHTML|insertAdjacentHTML|srcdoc|createContextualFragment|setHTMLUnsafe';

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: ['error', 'always', { null: 'ignore' }],
      'no-eval': 'error',
      'no-implied-eval': 'error',
      'no-new-func': 'error',
      'no-var': 'error',
      'prefer-const': 'error',
      'no-restricted-syntax': [
        'error',
        { selector: `MemberExpression[property.name=/^(${parsesHtml})$/]`, message: 'What people write stays text.' },
      ],
    },
  },
  { files: ['tests/**'], languageOptions: { globals: globals.node } },
];
