task:
  language: text
  prompt: In at most 60 words, persuade a busy colleague to write the test before the fix.

evaluator:
  kind: judge              # a model gives 0 to 10. Prefer an objective evaluator wherever there is one
  rubric: |
    Persuasive (5 points): it gives a reason that a sceptic would accept. Concrete (3 points): it names something that
    really happens. Kind (2 points). More than 60 words scores at most 4.

model:
  name: $first_model  # any LiteLLM name, or local/<Hugging Face id>. Its key goes in the environment or in .env
# roles:
#   judge: anthropic/claude-haiku-4-5   # models favour their own work, so let another one judge

cohort:
  size: 4
  intents:                 # directions that differ in their central idea. Without them, a planner writes some
    story: Tell what happened once when it was not done.
    arithmetic: Count the minutes that it costs and saves.
    question: Ask one question that they cannot answer without a test.
    offer: Make it so easy that refusing takes longer.

controller:
  min_gain: 0.05           # a judge's scores are noisy

budget:                    # the first limit that is reached ends the run. There are also usd, calls and tokens
  attempts: 16
