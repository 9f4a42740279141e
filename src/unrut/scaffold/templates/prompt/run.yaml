task:
  language: text
  # What the agents are asked. They write the prompt, and scoring.py tries it on the labelled examples.
  prompt: |
    Write the system prompt for a small model that routes a shop's support messages. It gets one message, and must
    reply with one word: billing, shipping, returns, account or urgent. The score is the share of labelled messages
    that it routes correctly. Work out the shop's rules from the mistakes, and state them in general terms: the prompt
    will be tested on other messages.
  initial: prompt.txt

evaluator:
  file: evaluate.py
  holdout: holdout/final.py  # scores the best prompts at the end, on examples that the search never sees
  env: [OPENAI_API_KEY]      # the key of the model in scoring.py, which is the one that the prompt is for
  network: true
  repeats: auto              # a model's answers vary, so gains are measured again
  parallel: 4                # it mostly waits
  timeout: 300

model:                       # the model that writes the prompts
  name: $first_model    # any LiteLLM name, or local/<Hugging Face id>. Its key goes in the environment or in .env
  max_tokens: 4000

cohort:
  size: 4
  intents:                   # directions that differ in their central idea. Without them, a planner writes some
    definitions: Define each label, and say where it ends and its neighbours begin.
    procedure: Give questions to answer in order, where the first yes decides.
    examples: Teach by a few short examples of your own, chosen for the hard cases.
    refine: {brief: Improve the best prompt so far., sees: best}

budget:                      # the first limit that is reached ends the run. The evaluator's calls count too
  usd: 1
  attempts: 40
