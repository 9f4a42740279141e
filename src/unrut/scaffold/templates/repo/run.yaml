task:
  # Say what is slow, and what the benchmark does. The agents do not see the benchmark's code.
  prompt: |
    Make this project faster, and keep its tests passing. It must give the same results for all inputs, not only for
    those of the tests. The score is the seconds that a benchmark of typical use takes.
  repo: $repo  # a git work tree. unrut copies it as it stands, and never changes it
  edit: $edit  # what may change. Keep the tests out of it
  language: $language
  direction: minimize

evaluator:
  file: evaluate.py        # has the test command and the benchmark command
  timeout: 300             # seconds for both
  parallel: 1              # a timing needs the machine to itself

model:
  name: $first_model  # any LiteLLM name, or local/<Hugging Face id>. Its key goes in the environment or in .env

cohort:
  size: 4                  # a planner reads the code, and gives each lineage a direction

controller:
  min_gain: 0.02           # a smaller gain is not worth a change

budget:                    # the first limit that is reached ends the run. There are also usd, calls and tokens
  attempts: 24
