task:
  prompt: |
    Write merge(spans), which takes (start, end) pairs in any order and returns the fewest pairs, in order, that cover
    the same points. Spans that touch are merged. The list that it is given must not be changed.

evaluator:
  kind: tests              # the score is the share that pass, and passing all of them ends the run
  file: public_tests.py    # plain asserts, or a pytest file. Their failures are the feedback
  hidden: hidden_tests.py  # optional: these decide, and never reach a prompt

model:
  name: $first_model  # any LiteLLM name, or local/<Hugging Face id>. Its key goes in the environment or in .env

# With one right answer and a cheap check, a few plain retries are all that helps.
cohort: {size: 2, attempts: 4, intents: none}
controller: {restart: never, polish: 0, questions: false}

budget:                    # the first limit that is reached ends the run. There are also usd, calls and tokens
  attempts: 8
