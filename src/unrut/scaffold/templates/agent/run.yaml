task:
  prompt: |
    Make are_prime(numbers) in solution.py fast for numbers up to 10**12, and keep it right. Measure as you go. The
    score is the seconds that one call takes on 200 numbers. Loading the file is not timed.
  initial: solution.py     # each lineage gets a folder of its own, with this in it
  direction: minimize

actor:
  kind: react              # it thinks, uses a tool, and reads the result, in turn
  tools: [python, shell, files, evaluate]
  steps: 12

evaluator:
  file: evaluate.py        # runs in a sandbox, as the agent's tools do
  timeout: 30

model:
  name: $first_model  # any LiteLLM name, or local/<Hugging Face id>. Its key goes in the environment or in .env

cohort:
  size: 3
  intents:                 # directions that differ in mechanism. Without them, a planner writes some
    wheel: Keep trial division, and skip as many divisors as you can.
    table: Work out what you can ahead of time, and look it up.
    number-theory: Use a test from number theory that needs no division by candidates.

controller:
  min_gain: 0.2            # timings are noisy

budget:                    # the first limit that is reached ends the run. There are also usd, calls and tokens
  attempts: 9
