task:
  # What the agents are asked. Say how it is scored, and what they may use.
  prompt: |
    Write route(points), which takes a list of (x, y) points and returns their indices in the order of a short round
    trip. The score is the trip's mean length over several sets of 60 points. Take at most a second for each.
  initial: start.py        # every lineage starts from it, and its score is the baseline
  direction: minimize

evaluator:
  file: evaluate.py        # runs in a sandbox, with the files of this folder
  timeout: 20

model:
  name: $first_model  # any LiteLLM name, or local/<Hugging Face id>. Its key goes in the environment or in .env

cohort:
  size: 4
  intents:                 # directions that differ in mechanism. Without them, a planner writes some
    construct: Build the trip once, by a clever rule, and do not revise it.
    local-search: Improve a trip by local moves until none helps.
    randomised: Use a randomised search that can leave a local optimum.
    refine: {brief: Improve the best program so far., sees: best}

budget:                    # the first limit that is reached ends the run. There are also usd, calls and tokens
  attempts: 24
  minutes: 20
